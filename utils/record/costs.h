/* Finding the weights of the tracer's costs; see utils/format/overhead.h. */
#pragma once

#include "utils/record/header.h"

/* A LOG_WEIGHTS record with weights that are typical of current CPUs and Pythons. */
struct log_record costs_typical(void);

/*
 * Replaces those that matter under these options, by timing a script under this interpreter,
 * recorded and not. It shows nothing, leaves nothing, and gives up after a few seconds.
 */
bool costs_time_python(const char *python, const struct record_options *options,
		       const struct header *header, struct log_record *record);
