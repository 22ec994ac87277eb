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
	_Alignas(ARCH_PAGE_SIZE) uint64_t key; /* number << 32, for the hot path */
	uint32_t number;		       /* 0 until process_begin() */
	int32_t pid;
	uint64_t start; /* ticks */

	_Alignas(64) atomic_bool locked;
	atomic_bool patching;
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
void process_begin(void); /* numbers the process and starts its log, unless that is done */
void process_forget(void);
void process_lock(void);
void process_unlock(void);
/* Held while code is analysed and changed, which may take long. Take it before the other. */
void process_lock_patches(void);
void process_unlock_patches(void);

bool process_log(const struct log_record *record); /* takes the lock; failure leaves a gap */

/*
 * A function that could not be logged is tried again at each call. While the log cannot grow, this
 * allows ever fewer tries, as each takes time and an id. Takes the lock.
 */
bool process_may_name(void);

/* These may be called from anywhere, without the lock. `reason` must outlive the process. */
void process_gap(const char *reason, int error);
void process_note_exit(void);
