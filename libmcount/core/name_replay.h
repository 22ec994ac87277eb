/*
 * A copy of the records that name things. Functions keep their ids from one in-process recording
 * to the next, so each new log begins with all of these. Call these with the process locked.
 */
#pragma once

#include "utils/format/log.h"

/* False if memory ran out. */
bool name_replay_keep(const struct log_record *record);

/* Calls `append` with each kept record, and moves the recording's counters past the ids in use. */
void name_replay_repeat(bool (*append)(const struct log_record *record));
