/* What a trace lacks, and why. A list holds each gap once, in the order of their discovery. */
#pragma once

#include "utils/base/intern.h"
#include "utils/trace/actor.h"

struct gap {
	const char *reason;
	struct actor process; /* zeroed if it is no one process's */
	bool requested;	      /* the user asked for it, as with a pause */
	bool is_of_samples;   /* only stack samples are missing, and no call */
};

/* Starts zeroed, and owns the reasons. */
struct gaps {
	struct gap *items;
	size_t count;
	size_t capacity;
	struct intern keys;
	struct intern reasons;
};

struct thread;

void gaps_put(struct gaps *gaps, struct gap gap);
void gaps_add_requested(struct gaps *gaps, const char *reason);

/* Adds a gap that nobody asked for. It is in the thread's process, unless `thread` is NULL. */
void gaps_add(struct gaps *gaps, const struct thread *thread, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Adds all of `from` to `into`, and leaves `from` empty. */
void gaps_move(struct gaps *into, struct gaps *from);

void gaps_free(struct gaps *gaps);
