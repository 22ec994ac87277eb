#include "utils/trace/stream.h"

#include "utils/format/ring_reader.h"
#include "utils/trace/tasks.h"

static bool read_chunk(struct stream *stream, uint64_t offset, struct chunk_header *header)
{
	int fd = stream->trace->events_fd;

	return chunk_read_header(fd, offset, header) &&
	       chunk_read_words(
		       stream->codec, fd, offset, header,
		       array_reserve(&stream->words, (size_t)header->open + header->count));
}

static bool read_ring(struct stream *stream, size_t count)
{
	struct ring_reader ring;
	bool read = ring_reader_open(&ring, stream->trace->run_folder,
				     stream->task->identity.number, false) &&
		    ring_reader_read(&ring, stream->position, array_reserve(&stream->words, count),
				     count);

	ring_reader_close(&ring);
	return read;
}

enum stream_result stream_advance(struct stream *stream)
{
	const struct task *task = stream->task;
	struct chunk_header header;

	while (stream->chunks_read < task->chunks.count) {
		if (!read_chunk(stream, task->chunks.items[stream->chunks_read++], &header)) {
			tasks_note_loss(stream->trace, task);
			continue;
		}

		bool follows = header.first == stream->position;

		stream->position = header.first + header.span;
		stream->next = stream->words.items + (follows ? header.open : 0);
		stream->end = stream->words.items + header.open + header.count;
		if (follows)
			return STREAM_MORE;
		stream->epoch = (uint32_t)(header.first_ticks >> 32);
		return STREAM_AFTER_LOSS;
	}

	/* What is in the ring makes no sense unless the last chunk could be read. */
	if (stream->position < task->chunks_end || stream->position >= task->ring_end)
		return STREAM_END;

	uint64_t left = task->ring_end - stream->position;
	size_t count = left < CHUNK_EVENTS ? left : CHUNK_EVENTS;

	if (!read_ring(stream, count)) {
		tasks_note_loss(stream->trace, task);
		return STREAM_END;
	}
	stream->position += count;
	stream->next = stream->words.items;
	stream->end = stream->next + count;
	return STREAM_MORE;
}

void stream_close(struct stream *stream)
{
	free(stream->words.items);
	stream->words.items = NULL;
	stream->next = stream->end = NULL;
}
