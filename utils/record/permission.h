/* Whether another process may be read or attached to, and if not, why not and what would help. */
#pragma once

#include <sys/types.h>

#include "utils/base/error.h"

/* False if `pid` is not a living process with memory of its own, or is this one. */
bool permission_check_process(pid_t pid, struct error *error);

/* For after ptrace or /proc has refused access to the process. Always returns false. */
bool permission_explain(pid_t pid, struct error *error);
