/*
 * A seal is a record of the header. It says how many bytes of records a process's log held when the
 * recorder finished, since a log whose end is zeroed looks like a shorter one.
 */
#pragma once

#include "utils/format/log.h"

#define LOG_SEAL ((enum log_type)5)

enum {
	SEAL_PROCESS,
	SEAL_SIZE
};
