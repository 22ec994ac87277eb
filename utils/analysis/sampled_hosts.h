/* Finds the traced call that each sample worked for. For sampled.c alone. */
#pragma once

#include "utils/analysis/sampled_stacks.h"

/* Sets `host`, `context` and `is_beside`. */
void sampled_hosts_find(const struct sampled_stacks *stacks);

/* Sets `wall`, once `is_spinning` is known. Samples that overlap in one host share that time. */
void sampled_hosts_share_time(struct sampled *sampled);
