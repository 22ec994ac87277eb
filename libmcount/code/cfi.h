/*
 * Steps up a few frames of ordinary compiled C, by the binaries' own unwind tables. Unlike
 * unwinder.h, this loads no library. It follows only the stack and frame pointers, and gives up at
 * anything else, such as a return stub or a signal's frame. Only cfi_follow() may be used outside
 * runtime_call().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/runtime.h"
#include "utils/format/eh_frame.h"

/* A function's registers, as they are when the call that it is making returns. */
struct cfi_frame {
	uintptr_t ip;
	uintptr_t sp;
	uintptr_t fp;
};

/* The frame of the running function's caller. The running function must not be inlined. */
#define cfi_caller()                                                                               \
	((struct cfi_frame){ (uintptr_t)__builtin_return_address(0),                               \
			     (uintptr_t)arch_caller_stack(),                                       \
			     *(const uintptr_t *)__builtin_frame_address(0) })

/* How to step out of a function from one return address. As a word, it is more than 1. */
union cfi_rule {
	uint64_t word;
	struct {
		int32_t offset : 31; /* of the caller's stack pointer, from the register below */
		bool is_from_fp : 1;
		int16_t fp; /* from there to the saved registers; `fp` is 0 if it is not saved */
		int16_t ip;
	};
};

/* Returns the start of the function that `ip` returns into, or 0 if no rule can be followed. */
uintptr_t cfi_find_rule(uintptr_t ip, union cfi_rule *rule);

/* The same with all of the rules, whose CFA is then based on the stack or the frame pointer. */
uintptr_t cfi_find_rules(uintptr_t ip, struct eh_rules *rules);

/* The caller's stack pointer. */
static inline uintptr_t cfi_top(union cfi_rule rule, const struct cfi_frame *frame)
{
	return (rule.is_from_fp ? frame->fp : frame->sp) + (uintptr_t)rule.offset;
}

/* `caller` may be `frame`. */
bool cfi_follow(union cfi_rule rule, const struct cfi_frame *frame, struct cfi_frame *caller);

/* Finds the frame's caller. Returns the start of the frame's own function, or 0 on failure. */
uintptr_t cfi_step(const struct cfi_frame *frame, struct cfi_frame *caller);

/* The same in place, for an innermost frame whose return address is still in the link register. */
uintptr_t cfi_step_by_link(struct cfi_frame *frame, uintptr_t link);
