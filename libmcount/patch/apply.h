/* Putting the helper's patches into a module's code. For use inside runtime_call(). */
#pragma once

#include "libmcount/native/modules.h"
#include "utils/format/patch.h"

/* Whether the parts that the header announces fill exactly `size` bytes. */
bool apply_is_whole(const struct patch_header *header, size_t size);

const char *apply_refusals(const struct patch_header *header);

/* Applies `module->patches`, except where the code is not what they expect. Returns 0 or -errno. */
long apply_patches(struct module *module, size_t *applied);

/* The patch of the function that starts at an address, or NULL. */
const struct patch *apply_find(const struct module *module, uintptr_t start);
