/* Noting in the header how long each log is; see format/log.h. */
#pragma once

#include "utils/record/header.h"

/* Appends a seal for each of the processes 1 to `count` that has a log. */
void sealing_store(const char *run_folder, uint32_t count, struct header *header);
