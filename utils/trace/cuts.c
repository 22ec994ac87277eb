#include "utils/trace/cuts.h"

#include <sys/param.h>

/* To begin a thread takes about as long as to read so many words. */
#define THREAD_WORDS 1000u

/* The net clock's debt has to forget what came before: in so many words, and so many samples. */
#define WARM_UP_WORDS 4096u
#define WARM_UP_PERIODS 6u
#define MAX_WARM_UP_CHUNKS 16u

static uint64_t words_of(const struct walk_rules *rules, const struct thread *thread)
{
	uint64_t words = THREAD_WORDS + thread_event_count(thread) - thread->chunks_end;

	if (!walk_rules_want_thread(rules, thread))
		return 0;
	for (size_t i = walk_rules_first_chunk(rules, thread); i < thread->chunks.count; i++)
		words += thread->chunks.items[i].words;
	return words;
}

uint64_t cuts_count_words(const struct walk_rules *rules)
{
	uint64_t words = 0;

	array_for_each(thread, &rules->trace->threads)
		words += words_of(rules, thread);
	return words;
}

/* No earlier than `earliest`, which is before `chunk`. */
static size_t find_warm_up(const struct trace *trace, const struct thread *thread, size_t earliest,
			   size_t chunk)
{
	const struct chunk_place *chunks = thread->chunks.items;
	uint64_t seam = recording_time(thread->recording, chunks[chunk].first_ticks), words = 0;
	size_t first = chunk - 1;

	for (; first > earliest && chunk - first < MAX_WARM_UP_CHUNKS; first--) {
		uint64_t time = seam - recording_time(thread->recording, chunks[first].first_ticks);

		words += chunks[first].words;
		if (words >= WARM_UP_WORDS && time / WARM_UP_PERIODS >= trace->sampling.period)
			break;
	}
	return first;
}

/* A cursor stops once it is past the time range, and has shown the frames that are open. */
static bool is_reached(const struct walk_rules *rules, const struct thread *thread, size_t chunk)
{
	uint64_t time = recording_time(thread->recording, thread->chunks.items[chunk].first_ticks);

	return time < rules->to && rules->to - time > rules->threshold;
}

static void cut_thread(cut_array *cuts, const struct walk_rules *rules, size_t index,
		       uint64_t words_per_part)
{
	const struct thread *thread = &rules->trace->threads.items[index];
	const struct chunk_place *chunks = thread->chunks.items;
	size_t first = walk_rules_first_chunk(rules, thread);
	uint64_t words = 0;

	*array_add(cuts) = (struct cut){ .thread = index, .end_thread = index + 1 };
	for (size_t i = first; i < thread->chunks.count; words += chunks[i++].words) {
		if (words < words_per_part || !is_reached(rules, thread, i))
			continue;

		size_t warm_up = find_warm_up(rules->trace, thread, first, i);

		if (chunks[warm_up].is_deep)
			continue;
		array_last(cuts)->pause = i;
		*array_add(cuts) = (struct cut){ index, index + 1, warm_up, i, 0 };
		words = 0;
	}
}

cut_array cuts_find(const struct walk_rules *rules, uint64_t words_per_part)
{
	cut_array cuts = { 0 };
	uint64_t room = 0; /* for more whole threads in the last part */

	for (size_t i = 0; i < rules->trace->threads.count; i++) {
		const struct thread *thread = &rules->trace->threads.items[i];
		uint64_t words = words_of(rules, thread);

		if (!words)
			continue;

		if (words > words_per_part && !walk_rules_need_start(rules, thread)) {
			cut_thread(&cuts, rules, i, words_per_part);
			room = 0;
			continue;
		}
		if (!room) {
			array_add(&cuts)->thread = i;
			room = words_per_part;
		}
		array_last(&cuts)->end_thread = i + 1;
		room -= MIN(room, words);
	}
	return cuts;
}
