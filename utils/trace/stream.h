/* One thread's raw events, a block at a time: first from its chunks, then from its ring. */
#pragma once

#include "utils/format/chunk.h"
#include "utils/trace/trace.h"

/* For trace->on_progress. Pools in several threads may share one. Starts zeroed but for `total`. */
struct stream_progress {
	uint64_t total; /* the events that are to be read */
	_Atomic uint64_t done;
	_Atomic bool is_telling;
};

void stream_progress_end(const struct stream_progress *progress, const struct trace *trace);

/* What the streams of one reader share. Starts zeroed but for the first two. */
struct stream_pool {
	const struct trace *trace;
	struct gaps *gaps; /* gets what the streams find to be lost */
	struct chunk_codec *codec;
	const struct recording *opened; /* NULL, or the shelved one whose events file is `fd` */
	int fd;
	size_t roomy; /* how many streams may hold a whole chunk */
	ARRAY(uint64_t) words;
	size_t frames; /* the sum of the greatest depths of the streams' cursors */
	struct stream_progress *progress; /* or NULL */
};

struct stream {
	const struct trace *trace;
	const struct recording *recording;
	const struct thread *thread;
	struct stream_pool *pool;

	const uint64_t *next; /* the block, which the caller consumes */
	const uint64_t *end;
	uint32_t epoch;	  /* the caller keeps it up to date */
	struct pace pace; /* the block's */

	bool is_roomy;
	bool has_skipped;
	size_t chunks_read;
	size_t pause;	   /* the reader stops once it has read so many chunks; 0 for never */
	size_t words_read; /* of the next chunk, if it is being taken in slices */
	uint64_t position; /* the number of the event that should come next */
	ARRAY(uint64_t) words;
};

enum stream_result {
	STREAM_MORE,
	STREAM_AFTER_LOSS, /* events were lost; the block opens the frames that were then open */
	STREAM_END,
};

static inline struct stream stream_open(struct stream_pool *pool, const struct thread *thread)
{
	return (struct stream){
		.trace = pool->trace, .recording = thread->recording, .thread = thread, .pool = pool
	};
}

/* The last chunk at which a stream can start, and still have all the events from these ticks on. */
size_t stream_find_chunk(const struct thread *thread, uint64_t ticks);

/* Before the first block: passes over the chunks before this one. */
static inline void stream_skip(struct stream *stream, size_t chunk)
{
	stream->chunks_read = chunk;
	stream->has_skipped = chunk > 0;
}

static inline bool stream_is_paused(const struct stream *stream)
{
	return stream->pause && stream->chunks_read >= stream->pause;
}

/*
 * At the end: whether no events are missing, so that what is open was so until the process ended.
 */
static inline bool stream_has_all(const struct stream *stream)
{
	const struct thread *thread = stream->thread;

	return thread->process && !thread->identity.stopped &&
	       stream->position >= thread->chunks_end;
}

/* Loads the next block, which may be empty. */
enum stream_result stream_advance(struct stream *stream);
void stream_close(struct stream *stream);
void stream_pool_free(struct stream_pool *pool);
