/* Who started each thread, who waited for its end, and whom signals woke. */
#include <sys/param.h>

#include "utils/waits/syncs.h"

/* Of what passes between starting a thread and its first sync, this much is not the scheduler's. */
#define THREAD_START 100000
#define PROCESS_START 3000000

/* After its last sync a process has its memory to give back. Signals are as slow at most. */
#define PROCESS_END 20000000

/* What is known of a process. */
struct member {
	const struct sync *spawn;
	const struct sync *last_start; /* of a child whose pid is not known */
	const struct sync *end;
	const struct sync *kill; /* that has not interrupted anything yet */
	const struct sync *last_kill;
	const struct sync *child_end;
	const struct sync *nameless_end; /* of a child whose pid here is not known */
	bool was_killed;
	bool has_begun;
};

struct family {
	struct syncs *syncs;
	struct waits *waits;
	ARRAY(struct member) members;
	/* By a namespace and a pid, or an actor's number: 1 + the index of its member now, or 0. */
	MAP(uint32_t) holders;
	MAP(const struct sync *) starts;
	MAP(const struct sync *) joinable; /* by pthread_t */
	struct sync **ends;		   /* by process: of the thread that it ended with */
	const struct sync **latest;	   /* by process: its last sync so far that is no end */
};

static const struct thread *thread_of(const struct family *family, const struct sync *sync)
{
	return &family->syncs->trace->threads.items[sync->thread];
}

/* This and the members move at the next call that gives one. */
static uint32_t *holder_of(struct family *family, bool is_pid, uint64_t namespace, uint32_t id)
{
	const uint64_t key[] = { is_pid, namespace, id };

	return map_at(&family->holders, key, sizeof(key));
}

static struct member *member_at(struct family *family, uint32_t *holder)
{
	if (!*holder) {
		array_add(&family->members);
		*holder = (uint32_t)family->members.count;
	}
	return &family->members.items[*holder - 1];
}

static struct member *member_of(struct family *family, const struct actor *process)
{
	return member_at(family, holder_of(family, false, 0, process->number));
}

/* Who `asker` means by a pid, at the time of the sync in hand. */
static uint32_t *holder_of_pid(struct family *family, const struct process *asker, uint64_t pid)
{
	return holder_of(family, true, asker ? asker->namespace : 0, (uint32_t)pid);
}

static struct member *member_named_in(struct family *family, const struct sync *sync, uint64_t pid)
{
	return member_at(family, holder_of_pid(family, thread_of(family, sync)->process, pid));
}

/* A process takes over its pids. Its parent may have spawned or signalled it by one already. */
static void name_member(struct family *family, const struct process *image)
{
	const struct process *parent = image->first->parent;
	bool has_outer_name = parent && image->pid_for_parent;
	uint32_t holder = *holder_of(family, false, 0, image->actor.number);

	if (!holder && has_outer_name) {
		holder = *holder_of_pid(family, parent, (uint32_t)image->pid_for_parent);
		holder = holder && family->members.items[holder - 1].has_begun ? 0 : holder;
	}
	member_at(family, &holder)->has_begun = true;
	*holder_of(family, false, 0, image->actor.number) = holder;
	*holder_of_pid(family, image, (uint32_t)image->pid) = holder;
	if (has_outer_name)
		*holder_of_pid(family, parent, (uint32_t)image->pid_for_parent) = holder;
}

static struct sync **end_of(const struct family *family, const struct process *process)
{
	return &family->ends[process - family->syncs->trace->processes.items];
}

/* A process ends with the thread that calls exit, or else with its main thread. */
static void find_ends(struct family *family)
{
	struct trace *trace = family->syncs->trace;

	array_for_each(thread, &trace->threads) {
		struct sync *end = family->syncs->threads[thread - trace->threads.items].last;

		if (!thread->first || !thread->process || thread->is_vforked)
			continue;

		struct sync **known = end_of(family, thread->process);

		if (!*known || (end->flags & SYNC_ENDS_PROCESS))
			*known = end;
	}
}

static void link_after(struct family *family, const struct sync *from, const struct sync *to,
		       uint64_t most)
{
	uint64_t since = MAX(from->time, to->type == SYNC_BEGIN ? 0 : to->began);

	if (from->time <= to->time)
		*array_add(&family->syncs->links) =
			(struct link){ sync_effect(from), sync_effect(to),
				       MIN(to->time - since, most), LINK_DELAY };
}

static const struct sync *find_process_start(struct family *family, const struct sync *begin)
{
	const struct process *process = thread_of(family, begin)->process;
	const struct process *parent = process->parent;

	if (!parent || !*end_of(family, parent))
		return NULL;
	if (process->first != process)
		return *end_of(family, parent);
	if (begin->object)
		return *syncs_slot(family->syncs, &family->starts, *end_of(family, parent),
				   begin->object);

	const struct sync *spawn = member_of(family, &process->actor)->spawn;

	return spawn || process->forked_from ? spawn
					     : member_of(family, &parent->actor)->last_start;
}

/* The thread of `begin` was started at `from`, and could not run until `delay` after that. */
static void link_start(struct family *family, struct moment from, const struct sync *begin,
		       uint64_t delay)
{
	family->waits->threads[begin->thread].parent = from.thread;
	family->waits->threads[begin->thread].started = MIN(from.time, begin->time);
	*array_add(&family->syncs->links) =
		(struct link){ from, sync_effect(begin), delay, LINK_DELAY };
}

/*
 * A sandbox makes its child with clone(), which leaves no sync in the parent. That child is taken
 * to begin at the same point of its parent's run as it did.
 */
static void link_clone(struct family *family, const struct sync *begin)
{
	const struct process *parent = thread_of(family, begin)->process->parent;
	const struct sync *latest =
		parent ? family->latest[parent - family->syncs->trace->processes.items] : NULL;

	if (!latest || latest->thread >= begin->thread)
		return;

	const struct sync *end = family->syncs->threads[latest->thread].last;
	uint64_t time = MAX(MIN(begin->time, end->time), latest->time + 1) - 1;

	link_start(family, (struct moment){ time, latest->thread }, begin, 0);
}

static void take_begin(struct family *family, struct sync *begin)
{
	const struct thread *thread = thread_of(family, begin);
	bool is_main = thread_is_main(thread);
	bool has_own_image = thread->process && !thread->is_vforked;
	const struct sync *start = NULL;

	*syncs_slot(family->syncs, &family->joinable, begin, begin->extra) =
		family->syncs->threads[begin->thread].last;
	if (has_own_image)
		name_member(family, thread->process);
	if (is_main && has_own_image)
		start = find_process_start(family, begin);
	else if (is_main && thread->process)
		start = member_named_in(family, begin, (uint32_t)thread->identity.pid)->spawn;
	else if (begin->object)
		start = *syncs_slot(family->syncs, &family->starts, begin, begin->object);
	if (!start && is_main && has_own_image)
		link_clone(family, begin);
	if (!start || start->thread >= begin->thread)
		return;

	/* An exec's image is dated from just before its first event. */
	uint64_t passed = begin->time - MIN(start->time, begin->time);

	link_start(family, sync_effect(start), begin,
		   MIN(passed, is_main ? PROCESS_START : THREAD_START));
}

static void take_start(struct family *family, const struct sync *start)
{
	const struct sync *next = sync_after(start);

	if (start->object)
		*syncs_slot(family->syncs, &family->starts, start, start->object) = start;
	if (sync_is_wake(next, CAUSE_SPAWN) && next->result) {
		uint32_t *holder =
			holder_of_pid(family, thread_of(family, start)->process, next->result);

		/* Whoever had the pid before has gone. */
		*holder = 0;
		member_at(family, holder)->spawn = start;
	} else {
		member_of(family, &thread_of(family, start)->of_process)->last_start = start;
	}
}

static void take_end(struct family *family, struct sync *end)
{
	const struct process *process = thread_of(family, end)->process;

	if (!process || *end_of(family, process) != end)
		return;

	struct member *member = member_of(family, &process->actor);

	member->end = end;
	member->spawn = NULL;
	member->was_killed = member->last_kill && !(end->flags & SYNC_ENDS_PROCESS);
	member->last_kill = member->kill = NULL;
	if (process->parent_pid) {
		member_named_in(family, end, (uint32_t)process->parent_pid)->child_end = end;
	} else if (process->first->parent) {
		member = member_of(family, &process->first->parent->actor);
		member->child_end = end;
		member->nameless_end = process->pid_for_parent ? member->nameless_end : end;
	}
	*array_add(&family->syncs->exits) = end;
}

/* A killed process is dated by when the recorder last saw it, which may be before the signal. */
static void take_kill(struct family *family, const struct sync *kill)
{
	struct member *member = member_named_in(family, kill, kill->object);

	member->kill = member->last_kill = kill;
	member->was_killed |= member->end && !(member->end->flags & SYNC_ENDS_PROCESS);
}

static void take_wait_for_child(struct family *family, struct sync *wake)
{
	struct member child =
		wake->result ? *member_named_in(family, wake, wake->result) : (struct member){ 0 };
	struct member *parent = member_of(family, &thread_of(family, wake)->of_process);
	const struct sync *end = wake->result ? child.end : parent->child_end;

	/* Without /proc, a child in a new namespace cannot know the pid that its parent sees. */
	if (!end && !child.has_begun) {
		end = parent->nameless_end;
		parent->nameless_end = NULL;
	}
	if (!end || (wake->result && child.was_killed))
		return;

	/* Then it went on untraced, after an exec. */
	if (MAX(end->time, wake->began) + 10 * (uint64_t)PROCESS_END < wake->time) {
		link_after(family, end, wake, UINT64_MAX);
		wake->flags |= SYNC_IS_EXPLAINED;
		return;
	}
	syncs_explain(family->syncs, wake, end);
	link_after(family, end, wake, PROCESS_END);
}

/* The signal may have come from a kill, or from the end of a child. */
static void take_interruption(struct family *family, struct sync *wake)
{
	struct member *member = member_of(family, &thread_of(family, wake)->of_process);
	const struct sync *signal = member->kill;

	if (!signal || (member->child_end && member->child_end->time > signal->time))
		signal = member->child_end;
	if (!signal || signal->time + PROCESS_END < wake->time ||
	    (signal == member->kill && signal->time < wake->began))
		return;
	syncs_explain(family->syncs, wake, signal);
	link_after(family, signal, wake, PROCESS_END);
	member->kill = NULL;
}

static void take_wake(struct family *family, struct sync *wake)
{
	if (wake->detail == CAUSE_SPAWN || wake->detail == CAUSE_CHILD)
		wake->reason = REASON_PROCESS;
	else if (wake->detail == CAUSE_JOIN)
		wake->reason = REASON_THREAD;
	else if (wake->detail == CAUSE_SLEEP || wake->detail == CAUSE_SIGNAL)
		wake->reason = REASON_SLEEP;
	if (wake->outcome == OUTCOME_FAILED || wake->detail == CAUSE_SIGNAL) {
		take_interruption(family, wake);
	} else if (wake->outcome == OUTCOME_DONE && wake->detail == CAUSE_CHILD) {
		take_wait_for_child(family, wake);
	} else if (wake->outcome == OUTCOME_DONE && wake->detail == CAUSE_JOIN) {
		const struct sync *end =
			*syncs_slot(family->syncs, &family->joinable, wake, wake->object);

		syncs_explain(family->syncs, wake, end);
		syncs_link(family->syncs, end, wake, LINK_WAKE);
	}
}

/* The run ends with the launched process, unless that has left its work to another. */
static uint32_t find_last_thread(struct family *family)
{
	const struct syncs *syncs = family->syncs;

	if (!syncs->exits.count)
		return syncs->order.count ? syncs_at(syncs, *array_last(&syncs->order))->thread
					  : WAITS_NO_THREAD;

	const struct sync *latest = *array_last(&syncs->exits);
	const struct thread *first = syncs->trace->threads.items;

	while (!first->first && first != array_last(&syncs->trace->threads))
		first++;

	const struct sync *launched = member_of(family, &first->of_process)->end;

	return launched && launched->time >= latest->time / 2 ? launched->thread : latest->thread;
}

void family_link(struct syncs *syncs, struct waits *waits)
{
	struct family family = {
		.syncs = syncs,
		.waits = waits,
		.ends = memory_zeroed(syncs->trace->processes.count, sizeof(struct sync *)),
		.latest = memory_zeroed(syncs->trace->processes.count, sizeof(struct sync *)),
	};

	find_ends(&family);
	syncs_for_each(sync, syncs) {
		const struct thread *thread = thread_of(&family, sync);

		if (thread->process && !thread->is_vforked && sync->type != SYNC_END)
			family.latest[thread->process - syncs->trace->processes.items] = sync;
		if (sync->type == SYNC_BEGIN)
			take_begin(&family, sync);
		else if (sync->type == SYNC_START_THREAD || sync->type == SYNC_START_PROCESS)
			take_start(&family, sync);
		else if (sync->type == SYNC_END)
			take_end(&family, sync);
		else if (sync->type == SYNC_KILL)
			take_kill(&family, sync);
		else if (sync->type == SYNC_WAKE)
			take_wake(&family, sync);
	}
	waits->last_thread = find_last_thread(&family);
	map_free(&family.holders);
	free(family.members.items);
	map_free(&family.starts);
	map_free(&family.joinable);
	free(family.ends);
	free(family.latest);
}
