/*
 * Writes syncs, for record --waits; see utils/format/sync.h. Without that option nothing here runs,
 * and features/waits/, which makes most syncs, wraps no function of libc.
 *
 * All of these keep errno, are safe in signal handlers, and do nothing inside runtime_call().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libmcount/core/recording.h"
#include "libmcount/os/sys.h"
#include "utils/format/sync.h"

/* Whether the calling thread's syncs are being written just now. */
bool sync_is_wanted(void);

/* Writes a sync. To save space, trailing words that are 0 are left out. */
void sync_write(enum sync_type type, uint32_t detail, uint64_t first, uint64_t second);

static inline void sync_tell(enum sync_type type, uint64_t object)
{
	if (recording.waits)
		sync_write(type, 0, object, 0);
}

static inline void sync_block(enum sync_cause cause, uint64_t object)
{
	if (recording.waits)
		sync_write(SYNC_BLOCK, cause, object, 0);
}

static inline void sync_wake(enum sync_outcome outcome, uint64_t result)
{
	if (recording.waits)
		sync_write(SYNC_WAKE, outcome, result, 0);
}

/* Before a call that starts a process and waits; sync_wake() follows it. */
static inline void sync_spawn(enum sync_cause cause)
{
	sync_tell(SYNC_START_PROCESS, 0);
	sync_block(cause, 0);
}

/* Converts an errno value, or 0 for success. */
enum sync_outcome sync_outcome_of(int error);

/* Returns a new non-zero number for a SYNC_START_THREAD or a SYNC_START_PROCESS. */
uint64_t sync_next_number(void);

/* Writes a thread's first sync. `number` is that of the sync that started the thread, or 0. */
void sync_begin_thread(uint64_t number);

/* Writes SYNC_YIELD, unless this thread has just written one. */
void sync_yield(void);

/* These two stand around what is written as runtime_call() ends, in a thread that has a ring. */
void sync_catch_up(void);
void sync_after_slow_path(void);
