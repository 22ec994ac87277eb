/* The Arrow schema of the table of calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "cmds/arrow/abi.h"

/* `metadata` is in Arrow's encoding, and is copied. False if there is no memory. */
bool schema_make(struct arrow_schema *schema, const char *metadata, size_t size);
