/* Telling of each -P, -U, --libcall and --interpreter that had no effect. */
#pragma once

#include "utils/format/effects.h"
#include "utils/record/options.h"

void effects_warn(const struct record_options *options, const struct effects *effects);
