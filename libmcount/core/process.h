/*
 * This process's identity, its lock and its log.
 *
 * The kernel zeroes `process` in a forked child, however the child was made. So the child starts
 * with the lock free, and no thread can mistake the parent's number for its own. Data that the lock
 * guards must be valid after every store, because a child may inherit it half updated.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/runtime.h"
#include "libmcount/core/name_replay.h"
#include "libmcount/os/address_map.h"
#include "utils/format/log.h"

#define PROCESS_MAX_REASONS 32

struct process {
	/* The hot path compares the upper half, so a change sends every thread the slow way. */
	_Alignas(ARCH_MAX_PAGE_SIZE) uint64_t key;

	/* 0 until process_begin(). A number may recur in a later recording; a serial never does. */
	uint32_t number;
	uint32_t serial;
	uint32_t first_serial; /* rings with a lower serial are the parent's, and not mapped */
	int32_t pid;
	uint64_t start; /* ticks */

	_Alignas(64) atomic_bool locked;
	atomic_bool patching;
	atomic_bool switching; /* see entry/start_stop.c */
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
void process_disown_rings(void); /* makes every thread give up its current ring */
void process_forget(void);
void process_lock(void);
void process_unlock(void);
bool process_store(struct address_map *map, uintptr_t key, uint64_t value);  /* under the lock */
void process_erase(struct address_map *map, uintptr_t start, uintptr_t end); /* likewise */

/*
 * Held while code is analysed and patched, which may take long. Take it before process_lock(). Its
 * holder may take it again.
 */
void process_lock_patches(void);
bool process_try_lock_patches(void);
void process_unlock_patches(void);

/* A process changes recordings only while no other thread is in a slow path. */
void process_enter_slow_path(void);
void process_leave_slow_path(void);
bool process_bar_slow_paths(int own); /* false if other threads stay in theirs */
void process_allow_slow_paths(void);

bool process_log(const struct log_record *record); /* takes the lock; failure leaves a gap */
bool process_log_for(const struct log_record *record, enum replay replay);
void process_reserve_log(size_t room); /* before the log can no longer grow */

/*
 * Whether to try to log a new function. One that could not be logged is retried at each call, and
 * each try costs time and an id, so this backs off while the log cannot grow. Takes the lock.
 */
bool process_may_name(void);

/* These may be called from anywhere, without the lock. `reason` must outlive the process. */
void process_gap(const char *reason, int error);
void process_lasting_gap(const char *reason, int error, enum replay replay);
void process_note_exit(bool runs_on);

/* getpid(), or `process.pid` if a filter forbids that call. The two differ in a vfork child. */
int32_t process_own_pid(void);
