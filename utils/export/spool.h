/*
 * Streams of bytes that are written in any order and then read one at a time. Each keeps at most a
 * block in memory, and the rest in a temporary file that they share.
 */
#pragma once

#include "utils/base/array.h"
#include "utils/base/error.h"
#include "utils/base/output.h"

/* Starts zeroed but for `error`, which gets any failure. */
struct spool {
	struct error *error;
	int fd;
	uint64_t size; /* 0 until there is a file */
};

/* Starts zeroed. */
struct spool_stream {
	byte_array tail;
	uint64_t blocks; /* in the file, where each ends with the offset of the next */
	uint64_t first;
	uint64_t next;
};

void spool_add(struct spool *spool, struct spool_stream *stream, const char *bytes, size_t size);

/* Writes all of the stream, and frees it. */
void spool_drain(struct spool *spool, struct spool_stream *stream, struct output *out);
void spool_close(struct spool *spool);
