/* What info says of the recordings that a trace is made of, and of where its processes ran. */
#pragma once

#include "utils/view/format.h"

/* From the first start to the last end, for a trace that has an end. */
uint64_t recordings_duration(const struct trace *trace);

/* Nothing if there is only one. */
void recordings_print(struct output *out, const struct trace *trace);
void recordings_json(struct json *json, const struct trace *trace);
