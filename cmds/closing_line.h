/* The line that ends a recording on a terminal. */
#pragma once

#include "utils/record/recorder.h"

void closing_line_say(const struct record_options *options, const struct record_result *result);
