#include "utils/trace/thread_names.h"

#include "utils/base/map.h"
#include "utils/format/log_file.h"
#include "utils/format/thread_name.h"
#include "utils/trace/notes.h"
#include "utils/trace/stream.h"

/* The name comes after the frames of threading that lead to it. */
#define MAX_WORDS 2048

/* The name that is noted among the thread's first events, or NULL. */
static const char *find_first_name(struct trace *trace, struct stream_pool *pool,
				   const struct thread *thread)
{
	AUTO(stream_close) struct stream stream = stream_open(pool, thread);
	AUTO_FREE struct note note = { 0 };

	for (size_t words = 0; words < MAX_WORDS && stream_advance(&stream) != STREAM_END;)
		for (const uint64_t *at = stream.next; at < stream.end && words++ < MAX_WORDS; at++)
			if (note_has_word(*at) && note_add(&note, *at) == NOTE_THREAD_NAME)
				return intern_string(&trace->strings, (char *)note.bytes.items);
	return NULL;
}

/* The names in the logs that have been read, by process and digest. */
struct logged {
	struct intern processes;
	MAP(const char *) names;
};

static void read_log(struct trace *trace, struct logged *logged, const struct thread *thread)
{
	uint32_t process = thread->identity.process;
	struct log_record record;
	AUTO(log_file_close) struct log_file file = { 0 };

	log_file_open_process(&file, thread->recording->run_folder,
			      process - thread->recording->process_base);
	while (log_file_next(&file, &record)) {
		if (record.type != LOG_THREAD_NAMES)
			continue;

		const struct log_string *name = &record.strings[THREAD_NAMES_TEXT];
		const uint64_t key[] = { process, thread_name_digest(name->text, name->length) };

		if (!map_find(&logged->names, key, sizeof(key)))
			*map_at(&logged->names, key, sizeof(key)) =
				intern_string(&trace->strings, name->text);
	}
}

/* NULL if Python's name for the thread was never replaced, or if the log has lost the new one. */
static const char *find_later_name(struct trace *trace, struct logged *logged,
				   const struct thread *named)
{
	const struct thread_identity *thread = &named->identity;

	if (thread_name_form(thread) == THREAD_NAME_SHORT) {
		char name[THREAD_NAME_SHORT_SIZE + 1] = "";

		memcpy(name, thread->name + THREAD_NAME_DATA, THREAD_NAME_SHORT_SIZE);
		return intern_string(&trace->strings, name);
	}
	if (thread_name_form(thread) != THREAD_NAME_DIGEST)
		return NULL;

	const uint64_t key[] = { thread->process, thread_name_get_digest(thread) };

	if (intern_add_new(&logged->processes, &thread->process, sizeof(thread->process)))
		read_log(trace, logged, named);

	const char **name = map_find(&logged->names, key, sizeof(key));

	return name ? *name : NULL;
}

void thread_names_load(struct trace *trace)
{
	struct logged logged = { 0 };
	AUTO(stream_pool_free) struct stream_pool pool = { .trace = trace, .gaps = &trace->gaps };

	array_for_each(thread, &trace->threads) {
		const char *name = find_later_name(trace, &logged, thread);

		if (!name && thread->process && thread->process->names_threads)
			name = find_first_name(trace, &pool, thread);
		if (name)
			thread->name = name;
	}
	intern_free(&logged.processes);
	map_free(&logged.names);
}
