/*
 * Putting wrappers in the place of libc's functions. They are not exported, which would cost every
 * recording a call. Instead libc's own symbols are aimed at them. So whatever else stands in for a
 * function, such as a sanitizer, stays in front, and an old version of a symbol is left alone.
 *
 *   locks.c, threads.c and io.c hold the wrappers
 *   gil.c       tells the GIL from other conditions
 *   channels.c  names pipes and sockets
 *   python.c    what libc does not hear of: queues, asyncio, and the locks of 3.13 and later
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct wrapper {
	const char *name;
	void *function;
	void **real; /* set before the function can be called */
};

/* A file lists its functions with a macro that takes one of these. */
#define WRAPPER_REAL(name) static __typeof__(name) *real_##name;
#define WRAPPER_ROW(name) { #name, (void *)on_##name, (void **)&real_##name },

/*
 * Defines a wrapper that runs the statement `before`, which may be empty, then the real function,
 * and then the statement `after`. That one may use `result`, and whatever `before` has declared.
 */
#define WRAPPER(type, name, before, after, parameters, arguments)                                  \
	static type on_##name parameters                                                           \
	{                                                                                          \
		before;                                                                            \
		type result = real_##name arguments;                                               \
		after;                                                                             \
		return result;                                                                     \
	}

/* Each ends with a row of zeros. */
extern const struct wrapper lock_wrappers[], thread_wrappers[], io_wrappers[];

/* Turns --waits on, if the recording asks for it. The wrappers then stay for good. */
void bind_setup(void);

/*
 * Whether the runtime calls this function only on the program's behalf. With `from_outside`,
 * stdio's functions do not count, because libc itself calls their wrappers.
 */
bool bind_is_relayed(uintptr_t function, bool from_outside);
