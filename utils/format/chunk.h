/*
 * The events file is a sequence of chunks, each a header and a compressed run of one thread's
 * events. A chunk starts with the frames that were open, so it can be decoded without those before
 * it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "utils/format/overhead.h"
#include "utils/format/ring.h"

#define CHUNK_MAGIC 0x6b6e6378u /* "xcnk" */
#define CHUNK_EVENTS (1u << 15)

/* A deeper stack is not repeated in every chunk: that would take space quadratic in the depth. */
#define CHUNK_MAX_OPEN 4096u

#define CHUNK_MAX_WORDS (CHUNK_MAX_OPEN + CHUNK_EVENTS)
#define CHUNK_MAX_PAYLOAD (CHUNK_MAX_WORDS * 9u)

#define CHUNK_LAST 1u /* the thread has ended */
#define CHUNK_DEEP 2u /* more frames were open than it repeats, which is then none */

struct chunk_header {
	uint32_t magic;
	uint32_t header_check; /* CRC-32 of the rest of the header */
	uint32_t payload_check;
	uint32_t payload_size;
	struct thread_identity thread;
	uint64_t first; /* the number of its first event in the ring */
	uint32_t span;	/* how many of the ring's events it covers */
	uint32_t open;	/* EVENT_INHERIT words that stand for the open frames, outermost first */
	uint32_t count; /* the events after them: fewer than `span` if -t dropped some */
	uint32_t epoch; /* in force at its end */
	uint32_t flags;
	struct pace pace;     /* the thread's, when the chunk was written */
	uint64_t first_ticks; /* of the first and last entry, exit or note that it covers, or 0 */
	uint64_t last_ticks;
	uint64_t alive_ticks; /* when the thread was last seen to exist, or 0 */
};

/* Working memory, for one thread at a time. */
struct chunk_codec;

struct chunk_codec *chunk_codec_new(void);
void chunk_codec_free(struct chunk_codec *codec);

/*
 * Completes the header from its `open + count` words, and returns the whole chunk, which is valid
 * until the codec's next use. NULL if compression failed.
 */
const void *chunk_encode(struct chunk_codec *codec, const struct chunk_header *header,
			 const uint64_t *words, size_t *size);

/* Reads a header, and checks it, its limits included. */
bool chunk_read_header(int fd, uint64_t offset, struct chunk_header *header);

/* Reads the words of the chunk whose header is at `offset`. False if they are damaged. */
bool chunk_read_words(struct chunk_codec *codec, int fd, uint64_t offset,
		      const struct chunk_header *header, uint64_t *words);

/* When some events happened, and the epoch after them. Starts zeroed. */
struct chunk_times {
	uint32_t epoch;
	uint64_t first;
	uint64_t last;
};

void chunk_times_add(struct chunk_times *times, const uint64_t *events, size_t count);
