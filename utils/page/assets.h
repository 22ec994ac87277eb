/* The fixed parts of the page, which are built in from web/. */
#pragma once

#include "utils/base/array.h"
#include "utils/base/output.h"

size_t assets_size(void);

/* The whole page, with this markup for its data. */
void assets_write(struct output *out, const byte_array *data);
