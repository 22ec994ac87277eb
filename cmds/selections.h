/* Checking the patterns of -P, -A, -R, --backtrace and --lines. */
#pragma once

#include "utils/base/error.h"
#include "utils/record/options.h"

/* What comes before the last @. Malloc'd. */
char *selections_pattern_of(const char *spec);

bool selections_check(const struct record_options *options, struct error *error);

/* After the recording, warns of each pattern for values that matches no function in it. */
void selections_warn_of_unmatched(const struct record_options *options);

/* The same for -F, when no call has passed the filters. */
void selections_warn_of_filters(const struct record_options *options);
