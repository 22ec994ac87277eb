/* The part of `info` that says what was patched in each binary, and what was refused and why. */
#pragma once

#include "utils/view/format.h"

/* Names only the first few functions for each reason. */
void patches_print_text(struct output *out, const struct trace *trace);

/* The member "patches", with every refusal. */
void patches_print_json(struct json *json, const struct trace *trace);
