/* Asking xtrace-helper, which can read symbol tables, which functions -F and -N select. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "utils/format/control.h"

/* The selected functions of a module's file, mapped for good. For use inside runtime_call(). */
const struct match_range *match_module(const char *path, uint32_t module, size_t *count);
