/*
 * A copy of the records that name things. Functions keep their ids from one in-process recording
 * to the next, so each new log begins with all of these, but for `known_names` in the control file.
 */
#pragma once

#include "utils/format/log.h"

/* Which later recordings a record holds for. */
enum replay {
	REPLAY_ALWAYS,
	REPLAY_IN_EDITION, /* only for as long as the settings stay the same */
	REPLAY_NEVER
};

/*
 * The records of functions and sites, which a reader may have already, and then all the others.
 * Only xtrace record -p reads these directly; see utils/record/ledger.h.
 */
extern struct log_memo *name_replay_names __attribute__((visibility("hidden")));
extern struct log_memo *name_replay_others[REPLAY_NEVER] __attribute__((visibility("hidden")));

/* Call this with the process locked. False if memory ran out. */
bool name_replay_keep(const struct log_record *record, enum replay replay);

/* Finds the LOG_FUNCTION that has this id. Its strings are never freed. Takes the lock. */
void name_replay_find(uint32_t id, struct log_record *record);

/* These two run as a recording begins, while no other thread is in a slow path. */
void name_replay_forget_edition(void);

/* Calls `append` with each kept record, and moves the recording's counters past the ids in use. */
void name_replay_repeat(bool (*append)(const struct log_record *record));
