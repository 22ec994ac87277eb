#include "utils/trace/name_book.h"

#include "utils/format/event.h"
#include "utils/format/log_file.h"
#include "utils/trace/stream.h"

/* The process that begins a recording is the first in it. */
#define HOST 1

bool name_book_read(struct name_book *book, const char *run_folder)
{
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;

	if (!log_file_open_process(&file, run_folder, HOST))
		return false;
	for (size_t start = 0; log_file_next(&file, &record); start = file.offset) {
		if (record.type != LOG_FUNCTION && record.type != LOG_SITE)
			continue;
		if (record.numbers[FUNCTION_ID] > EVENT_MAX_ID || book->records.count >= UINT32_MAX)
			return false;
		*array_at(&book->offsets, record.numbers[FUNCTION_ID]) =
			(uint32_t)book->records.count + 1;
		array_append(&book->records, (const uint8_t *)file.data + start,
			     file.offset - start);
	}
	return !file.damaged;
}

bool name_book_find(const struct name_book *book, uint64_t id, struct log_record *record)
{
	size_t offset = id < book->offsets.count ? book->offsets.items[id] : 0;

	return offset-- &&
	       log_decode(book->records.items, book->records.count, &offset, record) == LOG_OK;
}

number_array name_book_find_used(const struct name_book *book, const struct trace *trace)
{
	size_t count = book->offsets.count;
	AUTO(gaps_free) struct gaps gaps = { 0 }; /* which a walk will find again */
	AUTO(stream_pool_free) struct stream_pool pool = { .trace = trace, .gaps = &gaps };
	AUTO_FREE bool *is_used = memory_zeroed(count, sizeof(*is_used));
	number_array used = { 0 };

	array_for_each(thread, &trace->threads) {
		AUTO(stream_close) struct stream stream = stream_open(&pool, thread);

		while (stream_advance(&stream) != STREAM_END)
			for (; stream.next < stream.end; stream.next++)
				if (event_opens(*stream.next) &&
				    event_operand(*stream.next) < count)
					is_used[event_operand(*stream.next)] = true;
	}
	for (uint32_t id = 0; id < count; id++)
		if (is_used[id])
			*array_add(&used) = id;
	return used;
}

char *name_book_real_path(struct name_book *book, const char *path)
{
	char **real = map_at(&book->real_paths, path, strlen(path));

	if (!*real)
		*real = realpath(path, NULL);
	return *real ? memory_string(*real) : NULL;
}

void name_book_free(struct name_book *book)
{
	array_for_each(real, &book->real_paths)
		free(*real);
	map_free(&book->real_paths);
	free(book->records.items);
	free(book->offsets.items);
	*book = (struct name_book){ 0 };
}
