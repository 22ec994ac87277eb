/* The reading side of a ring file, whose thread may be writing it. Keeps no descriptor open. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "utils/format/ring.h"

struct ring_reader {
	char *path;
	struct ring_header *header;
};

/* False if the file is missing, not yet filled in, or no ring. Only the recorder writes. */
bool ring_reader_open(struct ring_reader *ring, const char *folder, uint32_t number, bool writable);
void ring_reader_close(struct ring_reader *ring);

/* The number of events written so far. */
uint64_t ring_reader_end(const struct ring_reader *ring);

/* Reads events [from, from + count), which must have been written. False if they are not there. */
bool ring_reader_read(const struct ring_reader *ring, uint64_t from, uint64_t *events,
		      size_t count);
