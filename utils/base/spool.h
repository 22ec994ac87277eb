/* Bytes that are put aside and read back later. All but the latest are in a temporary file. */
#pragma once

#include "utils/base/array.h"
#include "utils/base/error.h"
#include "utils/base/output.h"

/* Starts zeroed but for `error`, which gets any failure. */
struct spool {
	struct error *error;
	int fd;
	uint64_t stored; /* how many are in the file; there is none while this is 0 */
	byte_array latest;
};

static inline uint64_t spool_size(const struct spool *spool)
{
	return spool->stored + spool->latest.count;
}

/* Where temporary files go. */
const char *spool_folder(void);

void spool_add(struct spool *spool, const void *bytes, size_t size);

/* False after a failure. */
bool spool_read(struct spool *spool, void *bytes, size_t size, uint64_t offset);

void spool_write_all(struct spool *spool, struct output *out);

/* Leaves it empty, and ready to be used again. */
void spool_clear(struct spool *spool);
