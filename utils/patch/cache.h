/* Plans, kept for each user by build id. A cache that is wrong in any way only costs time. */
#pragma once

#include "utils/patch/plan.h"

/* False if there is no plan that is whole, the user's own, and true of the binary's bytes. */
bool cache_load(const char *folder, const struct image *image, plan_t *plan);

void cache_store(const char *folder, const struct image *image, const plan_t *plan);
