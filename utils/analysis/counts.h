/* What every analysis adds up for a function, a call path or an edge. Times are in nanoseconds. */
#pragma once

#include "utils/trace/walk.h"

/*
 * A frame inside another that is counted in the same place adds nothing to `total`. `inherited` is
 * the part of `total` in frames that have WALK_INHERITED, and so are neither calls nor resumes.
 */
#define COUNTS_MEMBERS uint64_t calls, resumes, total, tracer, self, self_tracer, inherited

struct counts {
	COUNTS_MEMBERS;
};

/* Gives a struct those members, both one by one and together as `counts`. */
#define WITH_COUNTS                                                                                \
	union {                                                                                    \
		struct counts counts;                                                              \
		struct {                                                                           \
			COUNTS_MEMBERS;                                                            \
		};                                                                                 \
	}

static inline void counts_add_exit(struct counts *counts, const struct walk_event *exit,
				   bool is_outermost)
{
	if (__builtin_expect(exit->flags & WALK_NOT_A_CALL, 0)) {
		counts->resumes += (exit->flags & WALK_NOT_A_CALL) == WALK_RESUME;
		if ((exit->flags & WALK_INHERITED) && is_outermost)
			counts->inherited += exit->duration;
	} else {
		counts->calls++;
	}
	if (is_outermost) {
		counts->total += exit->duration;
		counts->tracer += exit->tracer;
	}
	counts->self += exit->self;
	counts->self_tracer += exit->self_tracer;
}

static inline void counts_add_total(struct counts *into, const struct counts *from)
{
	into->total += from->total;
	into->tracer += from->tracer;
}

static inline void counts_merge(struct counts *into, const struct counts *from)
{
	into->calls += from->calls;
	into->resumes += from->resumes;
	counts_add_total(into, from);
	into->inherited += from->inherited;
	into->self += from->self;
	into->self_tracer += from->self_tracer;
}
