#include "utils/record/watcher.h"

#include <search.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "utils/format/role.h"

/* A call that a trigger matches, that can await, or that is a strand's outermost. */
struct call {
	uint64_t start;
	uint64_t paused_at;
	struct subject *own;	 /* a reference, if --keep-slow matches it */
	struct subject *subject; /* that one, or else the nearest around it */
	uint32_t function;
	bool is_parked; /* its frame is suspended */
	bool has_fired;
};

enum strand_kind {
	STRAND_STACK, /* of the thread, or of a greenlet */
	STRAND_JOB,
	STRAND_TASK,
	STRAND_COROUTINE,
};

struct frame {
	struct strand *strand;
	uint32_t function;
	uint32_t calls; /* how many of its strand's calls are this frame's or around it */
	bool has_call;	/* the last of those is this frame's */
	bool is_root;	/* the frame around it is another strand's */
};

typedef ARRAY(struct frame) frame_array;

struct strand {
	uint64_t key; /* its kind, and below that a lane's number or a coroutine's identity */
	struct subject *work; /* a reference, if a subject may have handed it on */
	ARRAY(struct call) calls;
	frame_array saved; /* of a greenlet that does not run, innermost first */
	LIST_ENTRY(strand) link;
};

struct watcher {
	struct triggers *triggers;
	subject_run_array *runs;
	uint32_t process;
	int32_t tid;

	uint64_t position;
	uint64_t now;
	uint32_t epoch;

	LIST_HEAD(, strand) strands;
	void *by_key;	      /* for tsearch(): all but the jobs */
	struct strand *stack; /* the running greenlet's */
	frame_array frames;

	/* What the next words have yet to explain. */
	frame_array suspended; /* just now, innermost first */
	uint64_t held;	       /* an entry that may begin a task's run, if `is_holding` */
	uint64_t held_at;
	bool is_holding;

	uint32_t job;	  /* the ticket of one that the thread has been given, and not begun */
	bool job_is_next; /* it is a new greenlet's, and so begins at the next entry */
};

static const struct catalog_function *describe(const struct watcher *watcher, uint32_t function)
{
	return triggers_function(watcher->triggers, function);
}

static uint64_t key_of(enum strand_kind kind, uint32_t number)
{
	return (uint64_t)kind << 32 | number;
}

static bool is_async(const struct strand *strand)
{
	return strand->key >> 32 >= STRAND_TASK;
}

static struct strand *find_strand(const struct watcher *watcher, uint64_t key)
{
	void **found = tfind(&key, &watcher->by_key, compare_numbers);

	return found ? *found : NULL;
}

static struct strand *add_strand(struct watcher *watcher, uint64_t key)
{
	struct strand *strand = memory_zeroed(1, sizeof(*strand));

	strand->key = key;
	LIST_INSERT_HEAD(&watcher->strands, strand, link);
	if (key >> 32 != STRAND_JOB)
		memory_check(tsearch(strand, &watcher->by_key, compare_numbers));
	return strand;
}

static struct frame innermost(const struct watcher *watcher)
{
	return watcher->frames.count ? *array_last(&watcher->frames)
				     : (struct frame){ .strand = watcher->stack };
}

static struct subject *subject_at(const struct strand *strand, size_t calls)
{
	calls = MIN(calls, strand->calls.count);
	return calls ? strand->calls.items[calls - 1].subject : strand->work;
}

static struct subject *current_subject(const struct watcher *watcher)
{
	struct frame top = innermost(watcher);

	return subject_at(top.strand, top.calls);
}

static void finish_call(struct watcher *watcher, const struct call *call, enum event_kind exit)
{
	uint64_t end = exit == EVENT_SUSPEND ? call->paused_at : watcher->now;

	if (describe(watcher, call->function)->marks)
		triggers_take_call(watcher->triggers,
				   &(struct trigger_call){ call->function, watcher->tid,
							   end - call->start, exit,
							   call->has_fired });
	if (!call->own)
		return;
	if (exit == EVENT_ABANDON)
		subject_spare(call->own);
	subject_end(call->own, end);
	subject_release(call->own);
}

/* Ends the calls beyond the first `count`, which will not be seen to go on. */
static void give_up_calls(struct watcher *watcher, struct strand *strand, size_t count)
{
	while (strand->calls.count > count) {
		const struct call *call = &strand->calls.items[--strand->calls.count];
		bool has_yielded = call->is_parked &&
				   describe(watcher, call->function)->awaits == AWAITS_AND_YIELDS;

		finish_call(watcher, call, has_yielded ? EVENT_SUSPEND : EVENT_ABANDON);
	}
}

/* The regions that were open in it go on in its caller. */
static void end_call(struct watcher *watcher, struct strand *strand, size_t index,
		     enum event_kind exit)
{
	struct call *calls = strand->calls.items;
	size_t end = index + 1;

	while (end < strand->calls.count &&
	       describe(watcher, calls[end].function)->kind == FUNCTION_KIND_REGION)
		end++;
	give_up_calls(watcher, strand, end);
	finish_call(watcher, &calls[index], exit);
	for (strand->calls.count--; index < strand->calls.count; index++) {
		calls[index] = calls[index + 1];
		calls[index].subject =
			calls[index].own ? calls[index].own : subject_at(strand, index);
	}
}

static void end_strand(struct watcher *watcher, struct strand *strand, enum event_kind exit)
{
	give_up_calls(watcher, strand, 0);
	if (strand->work && exit == EVENT_ABANDON)
		subject_spare(strand->work);
	if (strand->work)
		subject_end(strand->work, watcher->now);
	subject_release(strand->work);
	if (strand->key >> 32 != STRAND_JOB)
		tdelete(strand, &watcher->by_key, compare_numbers);
	LIST_REMOVE(strand, link);
	free(strand->calls.items);
	free(strand->saved.items);
	free(strand);
}

static void add_run(struct watcher *watcher, struct subject *subject, bool is_of_callee,
		    bool stands_apart)
{
	if (subject)
		*array_add(watcher->runs) =
			(struct subject_run){ watcher->held_at, subject_hold(subject), is_of_callee,
					      stands_apart };
}

/* Opens the frame of a strand's call, which is new or was parked. */
static void open_call(struct watcher *watcher, struct strand *strand, size_t index)
{
	struct frame caller = innermost(watcher);
	struct call *call = &strand->calls.items[index];
	bool is_root = strand != caller.strand;
	bool stands_apart =
		is_root || describe(watcher, call->function)->kind == FUNCTION_KIND_REGION;

	if (is_root)
		add_run(watcher, strand->work, index > 0, true);
	for (size_t i = is_root ? 0 : caller.calls; i <= index; i++)
		add_run(watcher, strand->calls.items[i].own, i < index, stands_apart);
	call->is_parked = false;
	*array_add(&watcher->frames) =
		(struct frame){ strand, call->function, (uint32_t)index + 1, true, is_root };
}

static void add_call(struct watcher *watcher, struct strand *strand, enum event_kind kind,
		     uint32_t function)
{
	const struct catalog_function *about = describe(watcher, function);
	struct call call = { .start = watcher->now,
			     .subject = subject_at(strand, strand->calls.count),
			     .function = function };

	if (about->marks & watcher->triggers->marks[TRIGGER_KEEP_SLOW]) {
		/* Each of a generator's items counts as a call, as it does for the readers. */
		bool is_item = kind == EVENT_RESUME && about->awaits != AWAITS_ONLY &&
			       about->kind != FUNCTION_KIND_REGION;

		call.subject = call.own = subject_new(call.subject, function, call.start);
		call.own->is_call = true;
		call.own->limit = triggers_keep_limit(watcher->triggers, function);
		if (kind != EVENT_CALL && !is_item)
			subject_spare(call.own);
	}
	*array_add(&strand->calls) = call;
}

static void enter_call(struct watcher *watcher, struct strand *strand, uint32_t function)
{
	struct frame caller = innermost(watcher);
	enum event_kind kind = event_kind(watcher->held);
	size_t first = strand == caller.strand ? caller.calls : 0;

	for (size_t i = first; kind == EVENT_RESUME && i < strand->calls.count; i++) {
		if (strand->calls.items[i].is_parked &&
		    strand->calls.items[i].function == function) {
			open_call(watcher, strand, i);
			return;
		}
	}
	give_up_calls(watcher, strand, first);
	add_call(watcher, strand, kind, function);
	open_call(watcher, strand, strand->calls.count - 1);
}

/* The subjects that the thread is in now have a run of a coroutine that they did not start. */
static void note_foreign_run(struct watcher *watcher)
{
	array_for_each(frame, &watcher->frames) {
		struct subject *subject = subject_at(frame->strand, frame->calls);

		if (subject)
			subject->splits_runs = true;
	}
}

/* `giver` is a reference, or NULL. */
static void take_work(struct watcher *watcher, struct strand *strand, struct subject *giver,
		      uint32_t function)
{
	if (giver)
		strand->work = subject_new(giver, function, watcher->now);
	subject_release(giver);
}

static void take_job(struct watcher *watcher, struct strand *strand, uint32_t function)
{
	take_work(watcher, strand, verdicts_take(watcher->triggers, watcher->process, watcher->job),
		  function);
	if (!strand->work && !watcher->job_is_next) {
		strand->work = subject_new(NULL, function, watcher->now);
		verdicts_seek_giver(watcher->triggers, watcher->process, watcher->job,
				    strand->work);
	}
	watcher->job = 0;
	watcher->job_is_next = false;
}

static bool is_job(const struct watcher *watcher, uint32_t function)
{
	unsigned caller =
		watcher->frames.count ? describe(watcher, innermost(watcher).function)->roles : 0;

	return watcher->job_is_next || role_is_job(describe(watcher, function)->roles, caller);
}

/* Takes the held entry as one in the strand that is running, or as a job's. */
static void enter(struct watcher *watcher, uint32_t function)
{
	const struct catalog_function *about = describe(watcher, function);
	struct frame caller = innermost(watcher);

	if (watcher->job && is_job(watcher, function)) {
		struct strand *strand = add_strand(watcher, key_of(STRAND_JOB, 0));

		take_job(watcher, strand, function);
		enter_call(watcher, strand, function);
	} else if (about->marks || about->awaits) {
		enter_call(watcher, caller.strand, function);
	} else {
		*array_add(&watcher->frames) =
			(struct frame){ caller.strand, function, caller.calls, false, false };
	}
}

static uint32_t held_function(struct watcher *watcher)
{
	return catalog_find(watcher->triggers->catalog, watcher->process,
			    event_operand(watcher->held));
}

/* A task or a coroutine that is inside a frame of its own cannot be entered again. */
static bool is_running(const struct strand *strand)
{
	array_for_each(call, &strand->calls)
		if (!call->is_parked)
			return true;
	return false;
}

/* The held entry begins a run of a task, or of a coroutine that something else drives. */
static void enter_strand(struct watcher *watcher, enum strand_kind kind, uint32_t number)
{
	struct strand *strand = find_strand(watcher, key_of(kind, number));
	uint32_t function = held_function(watcher);
	bool is_new = event_kind(watcher->held) == EVENT_CALL;

	/* The second is a coroutine that is awaited through a generator, such as an __await__. */
	if ((strand && is_running(strand)) || (kind == STRAND_COROUTINE && (!strand || is_new) &&
					       is_async(innermost(watcher).strand)))
		return;
	if (strand && is_new)
		end_strand(watcher, strand, EVENT_ABANDON);
	if (!strand || is_new)
		strand = add_strand(watcher, key_of(kind, number));
	if (is_new && watcher->job && (describe(watcher, function)->roles & ROLE_GIVEN_TASK)) {
		take_job(watcher, strand, function);
	} else if (is_new && watcher->triggers->marks[TRIGGER_KEEP_SLOW]) {
		struct subject *giver = verdicts_take(watcher->triggers, watcher->process, number);

		if (!giver && kind == STRAND_COROUTINE)
			giver = subject_hold(current_subject(watcher));
		take_work(watcher, strand, giver, function);
	} else if (!is_new && !strand->work) {
		note_foreign_run(watcher);
	}
	watcher->is_holding = false;
	enter_call(watcher, strand, function);
}

static struct call *call_of(const struct frame *frame)
{
	return frame->has_call && frame->calls <= frame->strand->calls.count
		       ? &frame->strand->calls.items[frame->calls - 1]
		       : NULL;
}

static bool matters(const struct watcher *watcher, const struct strand *strand)
{
	array_for_each(call, &strand->calls)
		if (describe(watcher, call->function)->marks)
			return true;
	return strand->work;
}

/* Decides whether the frames that were just suspended have awaited, or yielded and so ended. */
static void settle_suspensions(struct watcher *watcher)
{
	const struct frame *outermost = array_last(&watcher->suspended);

	array_for_each(frame, &watcher->suspended) {
		const struct catalog_function *about = describe(watcher, frame->function);
		struct strand *strand = frame->strand;
		bool awaits = about->awaits == AWAITS_ONLY || about->kind == FUNCTION_KIND_REGION ||
			      (about->awaits && (frame < outermost || frame->is_root));

		if (call_of(frame) && !awaits)
			end_call(watcher, strand, frame->calls - 1, EVENT_SUSPEND);
		if (!frame->is_root)
			continue;
		if (!strand->work)
			note_foreign_run(watcher);
		if (!is_async(strand) || !strand->calls.count || !matters(watcher, strand))
			end_strand(watcher, strand, EVENT_SUSPEND);
	}
	watcher->suspended.count = 0;
}

static void clear_doubts(struct watcher *watcher)
{
	array_for_each(frame, &watcher->suspended)
		if (call_of(frame) && call_of(frame)->own)
			call_of(frame)->own->may_have_ended = false;
}

/* The next word has nothing to say about the last ones. */
static inline void settle(struct watcher *watcher)
{
	if (watcher->is_holding) {
		watcher->is_holding = false;
		enter(watcher, held_function(watcher));
	} else if (watcher->suspended.count) {
		clear_doubts(watcher);
		settle_suspensions(watcher);
	}
}

/* Takes the entry if it is that of the running greenlet's next saved frame. */
static bool restore(struct watcher *watcher, uint32_t function)
{
	frame_array *saved = &watcher->stack->saved;
	struct frame frame = saved->items[--saved->count];

	if (event_kind(watcher->held) != EVENT_RESUME || frame.function != function) {
		saved->count = 0;
		return false;
	}
	if (call_of(&frame))
		open_call(watcher, frame.strand, frame.calls - 1);
	else
		*array_add(&watcher->frames) = frame;
	return true;
}

static void set_time(struct watcher *watcher, uint64_t word)
{
	watcher->now = MAX(watcher->now, event_ticks(word, watcher->epoch));
}

static void take_entry(struct watcher *watcher, uint64_t word)
{
	settle(watcher);
	set_time(watcher, word);
	watcher->held = word;
	watcher->held_at = watcher->position;

	uint32_t function = held_function(watcher);

	if (watcher->stack->saved.count && restore(watcher, function))
		return;
	watcher->is_holding = describe(watcher, function)->awaits;
	if (!watcher->is_holding)
		enter(watcher, function);
}

static void take_suspension(struct watcher *watcher, uint64_t word)
{
	if (watcher->is_holding)
		settle(watcher);
	set_time(watcher, word);
	if (!watcher->frames.count)
		return;

	struct frame frame = watcher->frames.items[--watcher->frames.count];
	struct call *call = call_of(&frame);

	*array_add(&watcher->suspended) = frame;
	if (!call)
		return;
	call->is_parked = true;
	call->paused_at = watcher->now;
	if (call->own)
		call->own->may_have_ended = !describe(watcher, call->function)->awaits;
}

static void end_everything(struct watcher *watcher)
{
	uint64_t running = watcher->stack->key;

	watcher->frames.count = 0;
	for (struct strand *strand = LIST_FIRST(&watcher->strands), *next; strand; strand = next) {
		next = LIST_NEXT(strand, link);
		end_strand(watcher, strand, EVENT_ABANDON);
	}
	watcher->stack = add_strand(watcher, running);
	watcher->job = 0;
	watcher->job_is_next = false;
}

static void take_exit(struct watcher *watcher, uint64_t word)
{
	enum event_kind exit = event_kind(word);

	settle(watcher);
	set_time(watcher, word);
	if (!watcher->frames.count)
		return;

	struct frame frame = watcher->frames.items[--watcher->frames.count];

	if (call_of(&frame))
		end_call(watcher, frame.strand, frame.calls - 1, exit);

	/* After a throw into an inner frame, the calls around that have yet to be resumed. */
	if (frame.is_root && (frame.calls == 1 || !matters(watcher, frame.strand)))
		end_strand(watcher, frame.strand, exit);

	/* The recording has been paused, and what is suspended may end unseen. */
	if (exit == EVENT_ABANDON && !watcher->frames.count)
		end_everything(watcher);
}

static void switch_greenlet(struct watcher *watcher, uint32_t number)
{
	struct strand *left = watcher->stack;

	if (watcher->is_holding)
		settle(watcher);
	if (watcher->frames.count || left->key == key_of(STRAND_STACK, number))
		return;
	clear_doubts(watcher);

	/* A task whose greenlet is switched away from is still running, as far as its loop knows.
	 */
	array_for_each(frame, &watcher->suspended)
		if (frame->is_root && call_of(frame))
			call_of(frame)->is_parked = false;
	left->saved.count = 0;
	array_append(&left->saved, watcher->suspended.items, watcher->suspended.count);
	watcher->suspended.count = 0;
	if (!left->saved.count && left->key)
		end_strand(watcher, left, EVENT_RETURN);
	watcher->stack = find_strand(watcher, key_of(STRAND_STACK, number));
	watcher->job_is_next = !watcher->stack && watcher->triggers->marks[TRIGGER_KEEP_SLOW];
	watcher->job = watcher->job_is_next ? number : 0;
	if (!watcher->stack)
		watcher->stack = add_strand(watcher, key_of(STRAND_STACK, number));
}

static void take_link(struct watcher *watcher, uint32_t type, uint32_t number)
{
	if (type == NOTE_COROUTINE) {
		if (watcher->is_holding)
			enter_strand(watcher, STRAND_COROUTINE, number);
		return;
	}
	if (!watcher->triggers->marks[TRIGGER_KEEP_SLOW])
		return;
	settle(watcher);
	if (type == NOTE_GIVE) {
		verdicts_give(watcher->triggers, watcher->process, number,
			      current_subject(watcher));
	} else {
		watcher->job = number;
		watcher->job_is_next = false;
	}
}

void watcher_take(struct watcher *watcher, const uint64_t *words, size_t count)
{
	catalog_catch_up(watcher->triggers->catalog, watcher->process);
	for (const uint64_t *at = words; at < words + count; at++, watcher->position++) {
		enum event_kind kind = event_kind(*at);

		if (event_opens(*at))
			take_entry(watcher, *at);
		else if (kind == EVENT_SUSPEND)
			take_suspension(watcher, *at);
		else if (event_closes(*at))
			take_exit(watcher, *at);
		else if (kind == EVENT_EPOCH)
			watcher->epoch = event_clock(*at);
		else if (kind == EVENT_TASK && watcher->is_holding)
			enter_strand(watcher, STRAND_TASK, event_operand(*at));
		else if (kind == EVENT_GREENLET)
			switch_greenlet(watcher, event_operand(*at));
		else if (kind == EVENT_NOTE && note_is_link(event_note_type(*at)))
			take_link(watcher, event_note_type(*at), event_clock(*at));
	}
}

struct watcher *watcher_new(struct triggers *triggers, uint32_t process, int32_t tid,
			    subject_run_array *runs)
{
	struct watcher *watcher = memory_zeroed(1, sizeof(*watcher));

	*watcher = (struct watcher){
		.triggers = triggers, .runs = runs, .process = process, .tid = tid
	};
	watcher->stack = add_strand(watcher, key_of(STRAND_STACK, 0));
	return watcher;
}

void watcher_end(struct watcher *watcher, uint64_t ticks)
{
	settle(watcher);
	watcher->now = MAX(watcher->now, ticks);
	end_everything(watcher);
}

void watcher_free(struct watcher *watcher)
{
	end_strand(watcher, watcher->stack, EVENT_RETURN);
	free(watcher->frames.items);
	free(watcher->suspended.items);
	free(watcher);
}

uint64_t watcher_position(const struct watcher *watcher)
{
	return watcher->is_holding ? watcher->held_at : watcher->position;
}

uint64_t watcher_ticks(const struct watcher *watcher)
{
	return watcher->now;
}

void watcher_find_overdue(struct watcher *watcher, uint64_t before)
{
	uint64_t now = MAX(watcher->now, watcher->triggers->horizon);
	struct strand *strand;

	LIST_FOREACH(strand, &watcher->strands, link)
	array_for_each(call, &strand->calls)
		if (call->start < before && !call->has_fired)
			call->has_fired = triggers_take_overdue(
				watcher->triggers,
				&(struct trigger_call){ call->function, watcher->tid,
							now - call->start, EVENT_ABANDON, false });
}
