#include "utils/trace/threads.h"

#include "utils/trace/notes.h"
#include "utils/trace/stream.h"

/* The name comes after the frames of threading that lead to it. */
#define MAX_WORDS 2048

static bool find_name(struct stream *stream, struct note *note)
{
	size_t words = 0;

	while (words < MAX_WORDS && stream_advance(stream) != STREAM_END)
		for (const uint64_t *at = stream->next; at < stream->end && words++ < MAX_WORDS;
		     at++)
			if (note_has_word(*at) && note_add(note, *at) == NOTE_THREAD_NAME)
				return true;
	return false;
}

void threads_load_names(struct trace *trace)
{
	struct stream_pool pool = { .codec = chunk_codec_new() };
	struct note note = { 0 };

	array_for_each(task, &trace->tasks) {
		struct stream stream = { .trace = trace, .task = task, .pool = &pool };

		note.type = 0;
		if (task->process && task->process->names_threads && find_name(&stream, &note))
			task->name = intern_string(&trace->strings, (const char *)note.bytes.items);
		stream_close(&stream);
	}
	free(note.bytes.items);
	chunk_codec_free(pool.codec);
	free(pool.words.items);
}
