/* The signatures in the headers of NumPy's C API. */
#pragma once

#include "utils/format/signature.h"

/* From a cast such as "(*(int (*)(PyObject *, double))". Malloc'd, or NULL. */
struct signature *macros_read_signature(const char *macro);
