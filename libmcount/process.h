/*
 * This process's identity, its lock and its log.
 *
 * The kernel zeroes all of it in a forked child, however the child was made. So the child starts
 * with the lock free, and no thread can take the parent's number for its own. Whatever the lock
 * guards must be valid after every store, as a child may inherit it half updated.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/runtime.h"
#include "utils/format/log.h"

#define PROCESS_MAX_REASONS 32

struct process {
	/* For the hot path, in the upper half. A change sends every thread the slow way. */
	_Alignas(ARCH_PAGE_SIZE) uint64_t key;

	/* These are 0 until process_begin(). Unlike a number, a serial is new in each recording. */
	uint32_t number;
	uint32_t serial;
	uint32_t first_serial; /* rings with an earlier one were the parent's, and are not mapped */
	int32_t pid;
	uint64_t start; /* ticks */

	_Alignas(64) atomic_bool locked;
	atomic_bool patching;
	atomic_bool switching; /* see api/switch.c */
	atomic_bool barred;
	atomic_int slow_paths;
	char *log;
	size_t log_used;
	size_t log_size;
	size_t failures;			  /* to grow the log */
	size_t refusals;			  /* that process_may_name() has yet to give */
	const char *reasons[PROCESS_MAX_REASONS]; /* the gaps that are in the log */
};

extern struct process process __attribute__((visibility("hidden")));

/* These run inside runtime_call(). */
void process_setup(void);
void process_begin(void);     /* numbers the process and starts its log, unless that is done */
void process_restart(void);   /* the same for a new recording, whose log repeats the names */
void process_close_log(void); /* once the recording is over */
void process_renew_key(void);
void process_disown_rings(void); /* threads write no more to those that they have */
void process_forget(void);
void process_lock(void);
void process_unlock(void);
/* Held while code is analysed and changed, which may take long. Take it before the other. */
void process_lock_patches(void);
void process_unlock_patches(void);

/* A process changes recordings only while no other thread is in a slow path. */
void process_enter_slow_path(void);
void process_leave_slow_path(void);
bool process_bar_slow_paths(int own); /* false if the others do not end soon */
void process_allow_slow_paths(void);

bool process_log(const struct log_record *record); /* takes the lock; failure leaves a gap */
void process_reserve_log(size_t room);		   /* before the log can no longer grow */

/*
 * A function that could not be logged is tried again at each call. While the log cannot grow, this
 * allows ever fewer tries, as each takes time and an id. Takes the lock.
 */
bool process_may_name(void);

/* These may be called from anywhere, without the lock. `reason` must outlive the process. */
void process_gap(const char *reason, int error);
void process_lasting_gap(const char *reason, int error); /* it holds in later recordings too */
void process_note_exit(bool runs_on);

/* As getpid(), which differs from `process.pid` in a vfork child, unless a filter forbids that. */
int32_t process_own_pid(void);
