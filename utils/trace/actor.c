#include "utils/trace/actor.h"

#include <stdio.h>

#include "utils/base/map.h"
#include "utils/trace/places.h"

struct actor_label actor_label(const struct actor *actor)
{
	struct actor_label label;

	if (actor->shares_id)
		snprintf(label.text, sizeof(label.text), "%d#%u", actor->id, actor->number);
	else
		snprintf(label.text, sizeof(label.text), "%d", actor->id);
	return label;
}

char *actor_title(const struct actor *actor)
{
	return actor->place ? memory_format("%s (%s)", actor_label(actor).text, actor->place)
			    : memory_string(actor_label(actor).text);
}

/* Pairs of numbers, each with a value that starts as 0. */
typedef MAP(uint32_t) pair_map;

/* The value moves at the next call. */
static uint32_t *value_of(pair_map *table, uint32_t first, uint32_t second)
{
	const uint32_t key[] = { first, second };

	return map_at(table, key, sizeof(key));
}

/* A trace that has no origins can tell a vfork child only by its pid. */
static bool is_vforked(const struct thread *thread)
{
	return thread->process && (thread->identity.pid != thread->process->pid ||
				   (thread->identity.origin == THREAD_ORIGIN_VFORK &&
				    thread->identity.tid == thread->identity.pid));
}

/*
 * A vfork child writes under its parent's log until it calls exec, and is one process with the
 * image that follows. Going back in time, that is the latest seen with this parent and this pid.
 */
static void find_processes(struct trace *trace)
{
	const struct process *images = trace->processes.items;
	size_t unseen = trace->processes.count;
	uint32_t highest = unseen ? images[unseen - 1].number : 0;
	AUTO_FREE_MAP pair_map spawned = { 0 };

	array_for_each(image, &trace->processes)
		image->actor = (struct actor){ .number = image->first->number, .id = image->pid };
	for (size_t i = trace->threads.count; i--;) {
		struct thread *thread = &trace->threads.items[i];
		uint32_t number =
			thread->process ? thread->process->actor.number : thread->identity.process;

		for (; unseen && images[unseen - 1].start >= thread->first; unseen--) {
			const struct process *image = &images[unseen - 1];

			if (image->parent && image->first == image && !image->forked_from)
				*value_of(&spawned, image->parent->actor.number,
					  (uint32_t)image->pid) = image->number;
		}
		thread->is_vforked = is_vforked(thread);
		if (thread->is_vforked) {
			uint32_t *next = value_of(&spawned, number, (uint32_t)thread->identity.pid);

			number = *next ? *next : highest + thread->identity.number;
			*next = 0;
		}
		thread->of_process = (struct actor){ .number = number, .id = thread->identity.pid };
	}
}

/* A main thread goes on through exec. Any other thread is new, even if its process had its id. */
static void find_threads(struct trace *trace)
{
	AUTO_FREE_MAP pair_map latest = { 0 };

	array_for_each(thread, &trace->threads) {
		const struct thread_identity *identity = &thread->identity;
		uint32_t *number =
			value_of(&latest, thread->of_process.number, (uint32_t)identity->tid);

		if (!*number || (identity->origin == THREAD_ORIGIN_NEW && !thread_is_main(thread)))
			*number = identity->number;
		thread->of_thread = (struct actor){ .number = *number, .id = identity->tid };
	}
}

enum kind {
	PROCESS,
	THREAD
};

struct ids {
	pair_map unique_ids; /* by kind and number */
	pair_map holders;    /* how many, by kind and id */
	pair_map taken;	     /* by id: viewers have one range for pids and tids */
	int32_t spare_count;
};

/* `given` is the unique id that the actor must have, or 0. */
static void count(struct ids *ids, enum kind kind, struct actor *actor, int32_t given)
{
	uint32_t *unique = value_of(&ids->unique_ids, kind, actor->number);

	if (!*unique) {
		bool is_taken = (*value_of(&ids->taken, 0, (uint32_t)actor->id))++;

		++*value_of(&ids->holders, kind, (uint32_t)actor->id);
		*unique = (uint32_t)(given	? given
				     : is_taken ? ACTOR_FIRST_SPARE_ID + ids->spare_count++
						: actor->id);
	}
	actor->unique_id = (int32_t)*unique;
}

static void note_sharing(struct ids *ids, enum kind kind, struct actor *actor)
{
	actor->shares_id = *value_of(&ids->holders, kind, (uint32_t)actor->id) > 1;
}

/* Those that made calls come first, and so keep their ids. */
void actors_share_out_ids(struct trace *trace)
{
	struct ids ids = { 0 };

	array_for_each(thread, &trace->threads) {
		count(&ids, PROCESS, &thread->of_process, 0);
		count(&ids, THREAD, &thread->of_thread,
		      thread_is_main(thread) ? thread->of_process.unique_id : 0);
	}
	array_for_each(image, &trace->processes)
		count(&ids, PROCESS, &image->actor, 0);
	array_for_each(image, &trace->processes)
		note_sharing(&ids, PROCESS, &image->actor);
	array_for_each(thread, &trace->threads) {
		note_sharing(&ids, PROCESS, &thread->of_process);
		note_sharing(&ids, THREAD, &thread->of_thread);
	}
	map_free(&ids.unique_ids);
	map_free(&ids.holders);
	map_free(&ids.taken);
	places_label(trace);
}

void actors_find(struct trace *trace)
{
	find_processes(trace);
	find_threads(trace);
	actors_share_out_ids(trace);
}
