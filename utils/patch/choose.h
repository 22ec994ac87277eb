/* From a plan and a recording's options to the patches for one binary; see format/patch.h. */
#pragma once

#include "utils/format/scope.h"
#include "utils/patch/plan.h"
#include "utils/symbols/binary.h"

/* Returns the malloc'd contents of the file for the runtime. */
void *choose_patches(struct control *control, const struct patch_subject *subject,
		     const struct image *image, const struct binary *binary, const plan_t *plan,
		     size_t *size);
