/* Parses the signatures of NumPy's C API from the macros in its headers. */
#pragma once

#include "utils/format/signature.h"

/* Parses a cast such as "(*(int (*)(PyObject *, double))". The result is malloc'd, or NULL. */
struct signature *macros_read_signature(const char *macro);
