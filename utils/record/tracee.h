/*
 * Stops one thread of another process for a moment, with ptrace. A call in which the thread was
 * blocked goes on afterwards, with its own deadline; a long write also needs transfer.h. Only the
 * thread that has stopped a tracee may use it, and the kernel lets the tracee go if that thread
 * dies.
 */
#pragma once

#include <sys/types.h>

#include "arch/common/attach.h"
#include "utils/record/peer.h"
#include "utils/record/procfs.h"

struct tracee {
	pid_t tid;
	int signal;	       /* one that it was about to take, and is given back; or 0 */
	bool is_in_group_stop; /* as after SIGSTOP */
	bool has_ended;
	machine_registers registers; /* as it is to go on */

	/* As tracee_look() found it. */
	bool waits_for_mutex;	 /* which may be one of libc's own */
	bool would_be_cut_short; /* by a stop; see transfer.h */
	long syscall;		 /* the one that it was asleep in, or -1 */
	uint64_t first_argument; /* of that call */
	uint64_t seen_mask;	 /* for machine_find_ended_call() */
	uint64_t asleep_since;	 /* monotonic; 0 if that is unknown or does not matter */
	uint64_t sleeps;	 /* how often it had gone to sleep */
};

/*
 * Sees what a thread is doing, without disturbing it. False if it cannot be stopped now: it has
 * ended, or is in a wait that cannot be interrupted.
 */
bool tracee_look(struct tracee *tracee, pid_t tid);

/*
 * A thread in a long write to a pipe or a socket runs and sleeps by turns, and /proc names its call
 * only while it sleeps. This watches a running thread for a few milliseconds, or up to 0.2 s or so,
 * to see whether a stop would cut such a call short.
 */
bool tracee_is_transferring(pid_t tid);

/* Asks a thread that has been looked at to stop. Sets errno. */
bool tracee_interrupt(struct tracee *tracee);

/* Waits until it has stopped. False if it has ended. */
bool tracee_await(struct tracee *tracee);

/* Whether a stopped thread had not woken since it was looked at. `status` is the thread's. */
bool tracee_is_in_same_sleep(const struct tracee *tracee, const struct procfs_text *status);

void tracee_release(struct tracee *tracee);

/*
 * Gives the pcs at which signals have interrupted a stopped thread whose handlers are still
 * running. `status` is the thread's. Returns how many there are, up to `room`.
 */
size_t tracee_interrupted_pcs(const struct tracee *tracee, const struct peer *peer,
			      const struct procfs_text *status, uint64_t *pcs, size_t room);

/* Whether a handler will run for a signal that a thread is about to take. */
bool tracee_handles(pid_t tid, int signal);

/* The rest are for one that is made to run in between. */

/*
 * Call this once the registers have been changed so that a call is restarted. True if the thread
 * had to run for that, and so has new registers or has ended.
 */
bool tracee_enter_call(struct tracee *tracee);

/* Waits for the next stop, and gives its wait status. False if the thread has ended. */
bool tracee_wait(pid_t tid, int *status);
