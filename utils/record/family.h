/* The processes around another. Free the items of each list. This xtrace is in none of them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "utils/base/array.h"

bool family_is_alive(pid_t pid);

number_array family_children(const uint32_t *parents, size_t count);

/* The process, its descendants, and the ancestors and cousins that share its session and
 * executable. */
number_array family_of(pid_t pid);
