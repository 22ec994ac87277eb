/* The functions of a binary that the recording's patterns select. */
#pragma once

#include "utils/format/control.h"
#include "utils/symbols/binary.h"

/* Returns a malloc'd struct match_file. */
void *match_make(const struct control *control, struct binary *binary, size_t *size);
