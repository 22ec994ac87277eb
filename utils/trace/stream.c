#include "utils/trace/stream.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/format/ring_reader.h"
#include "utils/format/search.h"
#include "utils/trace/threads.h"

/*
 * A chunk of 200 bytes can hold 300 kB of events. So when very many threads overlap, the later ones
 * keep only a slice, and decode their chunk again for the next.
 */
#define MAX_ROOMY_STREAMS 512u
#define SLICE_WORDS 1024u

static int events_of(struct stream_pool *pool, const struct recording *recording)
{
	if (!recording->is_shelved)
		return recording->events_fd;
	if (pool->opened != recording) {
		AUTO_FREE char *path = memory_format("%s/" LAYOUT_EVENTS, recording->directory);

		if (pool->opened)
			file_close_at(&pool->fd);
		pool->opened = recording;
		pool->fd = file_open(path, O_RDONLY);
	}
	return pool->fd;
}

static bool read_chunk(struct stream *stream, uint64_t offset, struct chunk_header *header)
{
	struct stream_pool *pool = stream->pool;
	int fd = events_of(pool, stream->recording);

	if (!chunk_read_header(fd, offset, header))
		return false;
	if (!pool->codec)
		pool->codec = chunk_codec_new();

	size_t count = (size_t)header->open + header->count;

	return count >= stream->words_read &&
	       chunk_read_words(pool->codec, fd, offset, header,
				stream->is_roomy ? array_reserve(&stream->words, count)
						 : array_reserve(&pool->words, count));
}

/* Makes a block of the chunk that was just read, from word `first` on. */
static void take_words(struct stream *stream, const struct chunk_header *header, size_t first)
{
	size_t left = (size_t)header->open + header->count - first;
	size_t count = stream->is_roomy ? left : MIN(left, SLICE_WORDS);

	if (stream->is_roomy)
		stream->next = stream->words.items + first;
	else
		stream->next = memcpy(array_reserve(&stream->words, count),
				      stream->pool->words.items + first, count * sizeof(uint64_t));
	stream->end = stream->next + count;
	stream->pace = header->pace;
	stream->words_read = count < left ? first + count : 0;
	if (count == left) {
		stream->chunks_read++;
		stream->position = header->first + header->span;
	}
}

static bool read_ring(struct stream *stream, size_t count)
{
	const struct thread *thread = stream->thread;
	uint64_t left = thread->ring_end - stream->position;
	uint64_t *words = array_reserve(&stream->words, count);

	if (left <= thread->copied.count)
		return memcpy(words, thread->copied.items + thread->copied.count - left,
			      count * sizeof(uint64_t));

	AUTO(ring_reader_close) struct ring_reader ring = { 0 };

	return ring_reader_open(&ring, stream->recording->run_folder, thread_stored_number(thread),
				false) &&
	       ring_reader_read(&ring, stream->position, words, count);
}

static bool can_skip_to(const struct chunk_place *chunk, uint64_t ticks)
{
	return chunk->first_ticks && chunk->first_ticks < ticks && !chunk->is_deep;
}

size_t stream_find_chunk(const struct thread *thread, uint64_t ticks)
{
	return search_first(i, 1, thread->chunks.count,
			    !can_skip_to(&thread->chunks.items[i], ticks)) -
	       1;
}

static enum stream_result load_block(struct stream *stream)
{
	const struct thread *thread = stream->thread;
	struct chunk_header header;

	if (!stream->is_roomy && !stream->words_read && stream->pool->roomy < MAX_ROOMY_STREAMS) {
		stream->is_roomy = true;
		stream->pool->roomy++;
	}
	while (stream->chunks_read < thread->chunks.count) {
		if (!read_chunk(stream, thread->chunks.items[stream->chunks_read].offset,
				&header)) {
			threads_note_loss(stream->pool->gaps, stream->trace, thread);
			stream->chunks_read++;
			stream->words_read = 0;
			if (stream_is_paused(stream))
				return STREAM_MORE;
			continue;
		}

		bool follows = stream->words_read || header.first == stream->position;

		take_words(stream, &header,
			   stream->words_read ? stream->words_read
			   : follows	      ? header.open
					      : 0);
		if (follows)
			return STREAM_MORE;
		stream->epoch = (uint32_t)(header.first_ticks >> 32);
		return STREAM_AFTER_LOSS;
	}

	/* What is in the ring makes no sense unless the last chunk could be read. */
	if (stream->position < thread->chunks_end || stream->position >= thread->ring_end)
		return STREAM_END;

	size_t room = stream->is_roomy ? CHUNK_EVENTS : SLICE_WORDS;
	size_t count = MIN(thread->ring_end - stream->position, room);

	if (!read_ring(stream, count)) {
		if (stream->trace->is_live)
			gaps_add(stream->pool->gaps, thread,
				 "the latest events of thread %d moved while they were read",
				 thread->identity.tid);
		threads_note_loss(stream->pool->gaps, stream->trace, thread);
		return STREAM_END;
	}
	stream->position += count;
	stream->pace = thread->ring_pace;
	stream->next = stream->words.items;
	stream->end = stream->next + count;
	return STREAM_MORE;
}

static void add_progress(struct stream_progress *progress, const struct trace *trace,
			 uint64_t events)
{
	progress->done += events;
	if (atomic_exchange(&progress->is_telling, true))
		return;

	uint64_t done = progress->done;

	if (done < progress->total)
		trace->on_progress(trace->progress_context, done, progress->total);
	progress->is_telling = false;
}

void stream_progress_end(const struct stream_progress *progress, const struct trace *trace)
{
	if (trace->on_progress)
		trace->on_progress(trace->progress_context, progress->total, progress->total);
}

enum stream_result stream_advance(struct stream *stream)
{
	uint64_t before = stream->position;
	enum stream_result result = load_block(stream);

	if (stream->pool->progress && stream->trace->on_progress)
		add_progress(stream->pool->progress, stream->trace, stream->position - before);
	return result;
}

void stream_close(struct stream *stream)
{
	stream->pool->roomy -= stream->is_roomy;
	stream->is_roomy = false;
	free(stream->words.items);
	stream->words.items = NULL;
	stream->words.capacity = 0;
	stream->next = stream->end = NULL;
}

void stream_pool_free(struct stream_pool *pool)
{
	if (pool->opened)
		file_close_at(&pool->fd);
	chunk_codec_free(pool->codec);
	free(pool->words.items);
}
