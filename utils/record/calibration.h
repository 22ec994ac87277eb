/* Storing in the header the weights of the tracer's costs, as timed on the program's Python. */
#pragma once

#include "utils/record/drain.h"
#include "utils/record/header.h"
#include "utils/record/install.h"

/* Once the program has ended. The first use of each interpreter takes a fraction of a second. */
void calibration_store(const struct record_options *options, const struct install *install,
		       const struct drain *drain, struct header *header);
