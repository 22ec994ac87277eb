/* One task's raw events, a block at a time: first from its chunks, then from its ring. */
#pragma once

#include "utils/format/chunk.h"
#include "utils/trace/trace.h"

/* Starts zeroed but for the first three. */
struct stream {
	struct trace *trace;
	const struct task *task;
	struct chunk_codec *codec;

	const uint64_t *next; /* the block, which the caller consumes */
	const uint64_t *end;
	uint32_t epoch; /* the caller keeps it up to date */

	size_t chunks_read;
	uint64_t position; /* the number of the event that should come next */
	ARRAY(uint64_t) words;
};

enum stream_result {
	STREAM_MORE,
	STREAM_AFTER_LOSS, /* events were lost; the block opens the frames that were then open */
	STREAM_END,
};

/* Loads the next block, which may be empty. What is lost becomes a gap in the trace. */
enum stream_result stream_advance(struct stream *stream);
void stream_close(struct stream *stream);
