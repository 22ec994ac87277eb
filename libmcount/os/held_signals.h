/* Holds the calling thread's signals back, so that no handler runs while it has a lock. */
#pragma once

#include <signal.h>

#include "libmcount/os/filters.h"
#include "libmcount/os/sys.h"

#define SIGNAL_BIT(number) (1ul << ((number)-1))

/* These are never blocked: a fault with its signal blocked kills the program, handler or not. */
#define FAULT_SIGNALS                                                                              \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |      \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

struct held_signals {
	atomic_int *stretch;
	unsigned long previous;
	bool are_held;
};

/* Does so only if the seccomp filters will allow the release. Holds may be nested. */
ALWAYS_INLINE void signals_hold(struct held_signals *held)
{
	const long release[6] = { SIG_SETMASK, (long)&held->previous, 0, sizeof(held->previous) };
	unsigned long blocked = ~FAULT_SIGNALS;

	*held = (struct held_signals){ .stretch = sys_begin_stretch() };
	held->are_held =
		filters_allow(filters_binding(), SYS_rt_sigprocmask, release) &&
		sys(rt_sigprocmask, SIG_BLOCK, &blocked, &held->previous, sizeof(blocked)) == 0;
}

ALWAYS_INLINE void signals_release(const struct held_signals *held)
{
	if (held->are_held)
		arch_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&held->previous, 0,
			     sizeof(held->previous), 0, 0);
	sys_end_stretch(held->stretch);
}
