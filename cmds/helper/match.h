/* The functions of a binary that the recording's patterns select. */
#pragma once

#include <stdbool.h>

#include "utils/format/control.h"

/* Writes a struct match_file. */
bool match_write(const struct control *control, const char *path, const char *output);
