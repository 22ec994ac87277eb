/*
 * Call sites, for --call-sites. A function gets another id for each line that calls it, and its
 * entries carry that id in place of its own. So an entry is still one word.
 *
 * python/callers.h and native/callers.h find the place that is making a call. Each keeps a map from
 * the place and the callee to the id, which this header calls a site. Where the line is not known,
 * the site is the function's own id.
 */
#pragma once

#include "libmcount/core/thread.h"

/* Odd, and otherwise arbitrary. */
#define SITES_PLACE_FACTOR 0x9e3779b97f4a7c15u
#define SITES_CALLEE_FACTOR 0xd1342543de82ef95u

/* The key for calls of a function from `position` in `place`. */
ALWAYS_INLINE uintptr_t sites_key(uintptr_t place, uintptr_t position, handle_t callee)
{
	return place * SITES_PLACE_FACTOR + (uint32_t)callee * SITES_CALLEE_FACTOR + position;
}

/*
 * The site for calls from a line of the function with the id `caller`, logged if it is new. For
 * native code, that id stands for an address, and `line` is 0; LOG_SITE describes `otherwise`.
 * Returns 0, with a gap, if it cannot be logged. For use inside runtime_call().
 */
uint32_t sites_log(handle_t callee, uint32_t caller, uint32_t line, uint32_t otherwise);

/*
 * Given the site of a Python line, may find a nearer one in the native function that is innermost.
 * `slot` is the callee's, or 0. Set in entry/features.c.
 */
extern uint32_t (*sites_refine)(struct thread *thread, handle_t callee, uint32_t site,
				uintptr_t slot) __attribute__((visibility("hidden")));

/* A `site` of 0 stays so. This may write events, so an earlier state may no longer hold. */
ALWAYS_INLINE uint32_t sites_refined(struct thread *thread, handle_t callee, uint32_t site,
				     uintptr_t slot)
{
	return unlikely(thread_top(thread, thread_state(thread))->function & FRAME_STUB) && site
		       ? sites_refine(thread, callee, site, slot)
		       : site;
}
