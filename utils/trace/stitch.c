#include "utils/trace/frames.h"
#include "utils/trace/stitcher.h"

#define MAX_PLAIN_DEPTH 256u

static inline void add_word(struct stitcher *stitcher, uint64_t word)
{
	if (stitcher->follower.drafts)
		drafts_add(stitcher->follower.drafts, stitcher_current(stitcher), word,
			   stitcher->epoch);
}

static inline struct slot *add_slot(struct stitcher *stitcher, struct strand *strand, size_t index)
{
	const struct walk_rules *rules = stitcher->follower.rules;
	const struct strand_call *call = &strand->calls.items[index];
	uint32_t caller = stitcher->stack.count ? array_last(&stitcher->stack)->state : 0;
	struct slot *slot = array_add(&stitcher->stack);

	*slot = (struct slot){
		.strand = strand,
		.serial = call->serial,
		.index = (uint32_t)index,
		.function = call->function,
		.state = rules ? frames_select(rules, caller, call->function,
					       rules->marks[call->function])
			       : 0,
	};
	return slot;
}

/* Takes a frame off the stack. If its strand thereby stops running, returns the one outside. */
static inline struct strand *drop_slot(struct stitcher *stitcher)
{
	const struct strand *strand = stitcher->stack.items[--stitcher->stack.count].strand;
	struct strand *outer = stitcher_current(stitcher);

	return outer != strand ? outer : NULL;
}

static void return_to(struct stitcher *stitcher, struct strand *outer, struct strand *left)
{
	if (left == stitcher->own)
		return;
	if (!left->calls.count)
		strands_end(stitcher, left, EVENT_RETURN, outer);
	else if (stitcher->follower.drafts)
		drafts_take_back(stitcher->follower.drafts, outer, left, stitcher->now);
}

static inline void end_frame(struct stitcher *stitcher, enum event_kind exit, uint64_t ticks)
{
	const struct slot *slot = array_last(&stitcher->stack);
	struct strand *strand = slot->strand;

	if (stitcher_call(slot)) {
		while (strand->calls.count > slot->index + 1u)
			strands_end_call(stitcher, strand, EVENT_SUSPEND, ticks);
		strands_end_call(stitcher, strand, exit, ticks);
	}

	struct strand *outer = drop_slot(stitcher);

	if (outer)
		return_to(stitcher, outer, strand);
}

static void park_frames(struct stitcher *stitcher, size_t count)
{
	struct strand *strand = stitcher_current(stitcher), *outer = NULL;
	const struct strand_call *first = stitcher_call(array_last(&stitcher->stack));

	while (count--) {
		struct strand_call *call = stitcher_call(array_last(&stitcher->stack));

		if (call)
			call->is_parked = true;
		if (call && strand_kind(strand) == STRAND_COROUTINE)
			stitcher->last_parked[call->function] = strand;
		outer = drop_slot(stitcher);
	}
	if (!outer)
		return;
	strands_begin_await(strand, first ? first->paused_at : stitcher->now);
	return_to(stitcher, outer, strand);
}

/* Decides whether the frames that have just been suspended are awaiting or have yielded. */
static void settle_suspensions(struct stitcher *stitcher)
{
	while (stitcher->pending) {
		const struct slot *top = array_last(&stitcher->stack);
		size_t count = 0;
		unsigned roles = 0;

		for (; count < stitcher->pending && (top - count)->strand == top->strand; count++)
			roles |= stitcher->roles[(top - count)->function];
		stitcher->pending -= count;

		bool leaves =
			count == stitcher->stack.count || (top - count)->strand != top->strand;

		if ((roles & ROLE_COROUTINE) || (leaves && strand_is_async(top->strand))) {
			park_frames(stitcher, count);
			continue;
		}
		while (count--) {
			const struct strand_call *call =
				stitcher_call(array_last(&stitcher->stack));

			end_frame(stitcher, EVENT_SUSPEND, call ? call->paused_at : stitcher->now);
		}
	}
}

/*
 * An exception that is thrown into a task resumes its innermost frame alone. In a recursion, that
 * has been taken for the outermost. Generators that have yielded since may lie further in.
 */
static void mend_throw(struct stitcher *stitcher, struct strand *strand)
{
	struct slot *top = array_last(&stitcher->stack);
	struct strand_call *taken = stitcher_call(top), *innermost = array_last(&strand->calls);

	if (!taken || (stitcher->stack.count > 1 && top[-1].strand == strand))
		return;
	while (innermost->function != taken->function &&
	       !(stitcher->roles[innermost->function] & ROLE_COROUTINE))
		innermost--;
	if (!innermost->is_parked || innermost->function != taken->function)
		return;
	taken->is_parked = true;
	innermost->is_parked = false;
	innermost->resumed_at = taken->resumed_at;
	top->index = (uint32_t)(innermost - strand->calls.items);
	top->serial = innermost->serial;
}

/* A relay lies in the middle of calls that began before it, so it is shown after the await. */
static void write_relays(struct stitcher *stitcher, struct strand *strand)
{
	struct drafts *drafts = stitcher->follower.drafts;

	for (size_t i = stitcher->stack.count; i-- && stitcher->stack.items[i].strand == strand;) {
		struct slot *slot = &stitcher->stack.items[i];

		if (drafts && slot->unwritten) {
			drafts_add_at(drafts, strand, slot->unwritten, stitcher->now);
			drafts_add_at(drafts, strand, EVENT_RETURN, stitcher->now);
		}
		slot->unwritten = 0;
	}
}

/* The strand has been resumed as far as it will be. */
static void settle_waking(struct stitcher *stitcher)
{
	struct strand *strand = stitcher->waking;

	stitcher->waking = NULL;
	if (!strand->calls.count)
		return;
	mend_throw(stitcher, strand);
	for (size_t i = stitcher->stack.count; i-- && stitcher->stack.items[i].strand == strand;) {
		struct strand_call *call = stitcher_call(&stitcher->stack.items[i]);

		if (call)
			strands_go_on(stitcher, call, call->resumed_at);
	}

	/* A generator that is not resumed had yielded, just before its caller awaited. */
	for (const struct strand_call *call; (call = array_last(&strand->calls))->is_parked &&
					     strand->calls.count > 1 &&
					     !(stitcher->roles[call->function] & ROLE_COROUTINE);) {
		strand->since = MAX(strand->since, call[-1].paused_at);
		strands_end_call(stitcher, strand, EVENT_SUSPEND, call->paused_at);
	}
	strands_end_await(stitcher, strand);
	write_relays(stitcher, strand);
}

/*
 * As settle_waking(), once the innermost frame is seen to run code of its own. If that frame can
 * await, what it awaited is over. A throw resumes such calls without their callers, so a filter
 * such as -F may have hidden their ends.
 */
static void settle_woken(struct stitcher *stitcher)
{
	struct strand *strand = stitcher->waking;
	const struct slot *top = array_last(&stitcher->stack);

	settle_waking(stitcher);
	if (!stitcher_call(top) || !stitcher->trace->functions.items[top->function].awaits)
		return;
	while (strand->calls.count > top->index + 1u && array_last(&strand->calls)->is_parked)
		strands_end_call(stitcher, strand, EVENT_ABANDON, stitcher->now);
}

static bool resume_parked(struct stitcher *stitcher, struct strand *strand, uint32_t function)
{
	bool is_running = stitcher->stack.count && stitcher_current(stitcher) == strand;

	for (size_t i = is_running ? array_last(&stitcher->stack)->index + 1u : 0;
	     i < strand->calls.count; i++) {
		struct strand_call *call = &strand->calls.items[i];

		if (call->is_parked && call->function == function) {
			call->is_parked = false;
			call->resumed_at = stitcher->now;
			add_slot(stitcher, strand, i);
			stitcher->waking = strand;
			return true;
		}
	}
	return false;
}

static void lend_to(struct stitcher *stitcher, const struct strand *strand)
{
	if (stitcher->waking)
		settle_waking(stitcher);
	if (strand == stitcher_current(stitcher))
		return;
	if (stitcher->follower.drafts)
		drafts_lend(stitcher->follower.drafts, stitcher_current(stitcher), stitcher->now);
	if (stitcher->follower.lent)
		stitcher->follower.lent(
			stitcher->follower.context, strand,
			stitcher->stack.count ? stitcher_call(array_last(&stitcher->stack)) : NULL);
}

static inline void add_call(struct stitcher *stitcher, struct strand *strand, uint64_t word,
			    uint32_t function)
{
	struct strand_call *call = array_add(&strand->calls);

	*call = (struct strand_call){ .start = stitcher->now,
				      .serial = ++stitcher->serial,
				      .function = function,
				      .is_whole = event_kind(word) != EVENT_INHERIT };
	call->state = add_slot(stitcher, strand, strand->calls.count - 1)->state;
}

static enum sight sight_of(const struct walk_rules *rules, const struct strand_call *call)
{
	if (!(call->state & STATE_UNWANTED))
		return SIGHT_SHOWN;
	if (!rules->select.has_only || (call->state & (SELECT_INSIDE | SELECT_MUTED)))
		return SIGHT_HIDDEN;
	return frames_select(rules, SELECT_INSIDE, call->function, rules->marks[call->function]) &
			       STATE_UNWANTED
		       ? SIGHT_HIDDEN
		       : SIGHT_OUTSIDE;
}

static void tell_of_call(struct stitcher *stitcher, struct strand *strand, uint64_t word)
{
	const struct stitch_follower *follower = &stitcher->follower;
	const struct strand_call *call = array_last(&strand->calls);
	const struct stitch_entry entry = {
		.kind = event_kind(word),
		.shown_as = frames_shown_as(follower->rules, call->function),
		.site = recording_site(stitcher->recording, event_operand(word)),
		.sight = sight_of(follower->rules, call),
		.ticks = stitcher->now,
	};

	follower->began(follower->context, strand, &entry);
}

static inline void begin_call(struct stitcher *stitcher, struct strand *strand, uint64_t word,
			      uint32_t function)
{
	add_call(stitcher, strand, word, function);
	if (stitcher->follower.drafts)
		drafts_add_at(stitcher->follower.drafts, strand, (uint32_t)word, stitcher->now);
	if (stitcher->follower.began)
		tell_of_call(stitcher, strand, word);
}

/* Takes an entry that is the outermost of a strand. */
static void enter_strand(struct stitcher *stitcher, struct strand *strand, uint64_t word)
{
	uint32_t function = recording_function(stitcher->recording, event_operand(word));

	lend_to(stitcher, strand);
	if (event_kind(word) == EVENT_RESUME && resume_parked(stitcher, strand, function))
		return;

	/* It has moved on unseen, as it may in a pause of the recording. */
	if (event_kind(word) != EVENT_CALL) {
		while (strand->calls.count)
			strands_end_call(stitcher, strand, EVENT_SUSPEND, strand->since);
	}
	strands_end_await(stitcher, strand);
	begin_call(stitcher, strand, word, function);
}

static inline void enter(struct stitcher *stitcher, uint64_t word, uint32_t function)
{
	const struct slot *caller = stitcher->stack.count ? array_last(&stitcher->stack) : NULL;
	struct strand *strand = stitcher_current(stitcher);

	if (event_kind(word) == EVENT_RESUME && resume_parked(stitcher, strand, function))
		return;
	if (stitcher->waking)
		settle_waking(stitcher);
	if (stitcher->roles[function] & ROLE_GIVEN_TASK)
		stitcher->job = 0;
	if (stitcher->job && role_is_job(stitcher->roles[function],
					 caller ? stitcher->roles[caller->function] : 0)) {
		enter_strand(stitcher, strands_begin(stitcher, STRAND_JOB, stitcher->job), word);
		stitcher->job = 0;
		return;
	}
	begin_call(stitcher, strand, word, function);
}

/* Takes the words that were left undecided, as the next has nothing to say about them. */
static inline void settle(struct stitcher *stitcher)
{
	if (stitcher->is_holding) {
		stitcher->is_holding = false;
		enter(stitcher, stitcher->held,
		      recording_function(stitcher->recording, event_operand(stitcher->held)));
	} else if (stitcher->pending) {
		settle_suspensions(stitcher);
	}
}

static inline void settle_all(struct stitcher *stitcher)
{
	settle(stitcher);
	if (stitcher->waking)
		settle_waking(stitcher);
}

/* Before an exit or a suspension. */
static inline void settle_for_exit(struct stitcher *stitcher)
{
	settle(stitcher);
	if (stitcher->waking)
		settle_woken(stitcher);
}

static inline void set_time(struct stitcher *stitcher, uint64_t word)
{
	stitcher->now = MAX(stitcher->now, event_ticks(word, stitcher->epoch));
}

/* Ends every call that is open, running or not. */
static void end_everything(struct stitcher *stitcher, enum event_kind exit, bool is_last)
{
	struct strand *own = stitcher->own;

	while (stitcher->stack.count)
		end_frame(stitcher, exit, stitcher->now);
	strands_end_all(stitcher, exit, is_last);
	strands_end_await(stitcher, own);
	while (own->calls.count)
		strands_end_call(stitcher, own, exit, stitcher->now);
	greenlets_free(stitcher);
	greenlets_begin(stitcher);
	stitcher->is_cut = false;
	stitcher->job = 0;
}

/*
 * To resume a task with a value, as trio does, Python calls send() on each awaited object that is
 * no coroutine, such as an asynchronous generator. That call is a relay: the task goes on waking.
 */
static bool take_relay(struct stitcher *stitcher, uint64_t word, uint32_t function)
{
	const struct strand *strand = stitcher->waking;

	if (!(stitcher->roles[function] & ROLE_RELAYS) || !strand->calls.count ||
	    !array_last(&strand->calls)->is_parked ||
	    !(stitcher->roles[array_last(&strand->calls)->function] & ROLE_COROUTINE))
		return false;

	struct slot relay = *array_last(&stitcher->stack);

	relay.serial = 0;
	relay.function = function;
	relay.is_relay = true;
	relay.unwritten = (uint32_t)word;
	*array_add(&stitcher->stack) = relay;
	return true;
}

/* Whether the innermost frame that has not just been suspended is a relay. */
static inline bool is_in_relay(const struct stitcher *stitcher)
{
	return !stitcher->is_holding && stitcher->stack.count > stitcher->pending &&
	       (array_last(&stitcher->stack) - stitcher->pending)->is_relay;
}

static inline void take_entry(struct stitcher *stitcher, uint64_t word)
{
	uint32_t function = recording_function(stitcher->recording, event_operand(word));

	settle(stitcher);
	if (stitcher->is_cut)
		end_everything(stitcher, EVENT_ABANDON, false);
	if (stitcher->waking && event_kind(word) != EVENT_RESUME) {
		if (take_relay(stitcher, word, function))
			return;

		/* A collection or native code may run between two frames that are being resumed. */
		enum function_kind kind = stitcher->trace->functions.items[function].kind;

		if (kind == FUNCTION_KIND_GC || kind == FUNCTION_KIND_NATIVE)
			settle_waking(stitcher);
		else
			settle_woken(stitcher);
	}
	set_time(stitcher, word);
	if (stitcher->running->saved.count &&
	    greenlets_restore(stitcher, event_kind(word), function))
		return;
	stitcher->held = word;
	stitcher->is_holding = stitcher->roles[function] & ROLE_MAY_BE_ROOT;
	if (!stitcher->is_holding)
		enter(stitcher, word, function);
}

static void take_suspension(struct stitcher *stitcher, uint64_t word)
{
	if (!stitcher->pending)
		settle_for_exit(stitcher);
	set_time(stitcher, word);
	if (stitcher->pending == stitcher->stack.count)
		return;

	struct strand_call *call =
		stitcher_call(array_last(&stitcher->stack) - stitcher->pending++);

	if (call) {
		call->is_paused = true;
		call->paused_at = stitcher->now;
	}
}

static inline void take_exit(struct stitcher *stitcher, uint64_t word)
{
	/* A relay returns when what it has resumed awaits again. */
	if (stitcher->pending && event_kind(word) == EVENT_RETURN && is_in_relay(stitcher)) {
		take_suspension(stitcher, word);
		return;
	}
	settle_for_exit(stitcher);
	set_time(stitcher, word);

	/* The walk tells of an exit that has no entry. */
	if (!stitcher->stack.count) {
		if (stitcher_current(stitcher) == stitcher->own && !stitcher->own->calls.count)
			add_word(stitcher, word);
		return;
	}
	end_frame(stitcher, event_kind(word), stitcher->now);
	if (event_kind(word) == EVENT_ABANDON && !stitcher->stack.count)
		stitcher->is_cut = true;
}

static void take_task(struct stitcher *stitcher, uint32_t number)
{
	struct strand *strand = strands_find(stitcher, STRAND_TASK, number);

	if (!stitcher->is_holding || !number || strand == stitcher_current(stitcher))
		return;

	uint32_t function = recording_function(stitcher->recording, event_operand(stitcher->held));
	uint32_t ticket = number;

	if (stitcher->job && (stitcher->roles[function] & ROLE_GIVEN_TASK)) {
		ticket = stitcher->job;
		stitcher->job = 0;
	}
	stitcher->is_holding = false;
	enter_strand(stitcher,
		     strand ? strand : strands_begin_given(stitcher, STRAND_TASK, number, ticket),
		     stitcher->held);
	if (!stitcher->waking)
		add_word(stitcher, event_make(EVENT_OVERHEAD, overhead_operand(COST_TASK, 1), 0));
}

/* A throw goes straight to a coroutine's inner frames, whose identity has never been told. */
static struct strand *find_thrown_into(const struct stitcher *stitcher)
{
	uint32_t function = recording_function(stitcher->recording, event_operand(stitcher->held));
	struct strand *strand = stitcher->last_parked[function];

	if (!strand || strand_kind(strand) != STRAND_COROUTINE || !strand->calls.count ||
	    strand == stitcher_current(stitcher))
		return NULL;
	array_for_each(call, &strand->calls)
		if (call->is_parked && call->function == function)
			return strand;
	return NULL;
}

static void take_coroutine(struct stitcher *stitcher, uint32_t identity)
{
	struct strand *strand = strands_find(stitcher, STRAND_COROUTINE, identity);
	bool is_resume = event_kind(stitcher->held) == EVENT_RESUME;

	if (!stitcher->is_holding || strand == stitcher_current(stitcher) ||
	    (stitcher->stack.count && array_last(&stitcher->stack)->is_relay))
		return;

	/* It is awaited through a generator, such as an __await__ method. */
	if (!(strand && is_resume) && stitcher->stack.count &&
	    strand_is_async(stitcher_current(stitcher)) &&
	    (stitcher->roles[array_last(&stitcher->stack)->function] & ROLE_PYTHON))
		return;

	/* Another coroutine had its address, and was freed without running again. */
	if (strand && !is_resume) {
		strands_end(stitcher, strand, EVENT_SUSPEND, NULL);
		strand = NULL;
	}
	if (!strand && is_resume)
		strand = find_thrown_into(stitcher);
	stitcher->is_holding = false;
	enter_strand(stitcher,
		     strand ? strand : strands_begin(stitcher, STRAND_COROUTINE, identity),
		     stitcher->held);
}

static void take_note(struct stitcher *stitcher, uint64_t word)
{
	uint32_t type = event_note_type(word);

	if (type == NOTE_COROUTINE) {
		take_coroutine(stitcher, event_clock(word));
		return;
	}

	/* It comes in the middle of a switch to a new greenlet, and lanes.h reads it. */
	if (type == NOTE_LANE)
		return;

	/* A relay is shown without its values, which would be taken for another call's. */
	if (note_is_of_frame(type) && is_in_relay(stitcher))
		return;
	settle(stitcher);

	/* The call has kept its lines since its entry. */
	if (type == NOTE_LINE_ENTRY && stitcher->waking)
		return;
	settle_all(stitcher);
	if (event_has_time(word))
		set_time(stitcher, word);
	if (type == NOTE_TAKE) {
		stitcher->job = event_clock(word);
	} else if (type == NOTE_GIVE) {
		stitcher->last_ticket = event_clock(word);
		if (stitcher->follower.drafts)
			drafts_give(stitcher->follower.drafts, stitcher_current(stitcher),
				    event_clock(word));
		if (stitcher->follower.gave)
			stitcher->follower.gave(stitcher->follower.context,
						stitcher_current(stitcher), event_clock(word),
						stitcher->now);
	} else {
		add_word(stitcher, word);
	}
}

/*
 * A block belongs to the innermost frame, so an allocation settles which that is. That may change
 * the strand, and the sync's data words are held back to stay with it.
 */
static void take_sync_word(struct stitcher *stitcher, uint64_t word)
{
	uint64_t values[2];

	if (event_kind(word) == EVENT_SYNC_DATA) {
		sync_words_add(&stitcher->sync_words, word);
		return;
	}
	if (!sync_words_take(&stitcher->sync_words, word, values))
		return;
	if (sync_type_of(word) == SYNC_ALLOCATE)
		settle(stitcher);
	for (unsigned i = 0; i < sync_words_of(word); i++)
		add_word(stitcher, (i < COUNT_OF(values) ? values[i] << 8 : 0) | EVENT_SYNC_DATA);
	add_word(stitcher, word);
}

static void take_other(struct stitcher *stitcher, uint64_t word)
{
	enum event_kind kind = event_kind(word);

	if (kind == EVENT_EPOCH) {
		stitcher->epoch = event_clock(word);
	} else if (kind == EVENT_TASK) {
		take_task(stitcher, event_operand(word));
	} else if (kind == EVENT_NOTE) {
		take_note(stitcher, word);
	} else if (kind == EVENT_GREENLET) {
		if (stitcher->pending < stitcher->stack.count || stitcher->is_holding)
			settle_all(stitcher);
		if (stitcher->pending == stitcher->stack.count)
			greenlets_switch(stitcher, event_operand(word));
	} else if ((kind == EVENT_SYNC || kind == EVENT_SYNC_DATA) &&
		   stitcher->recording->heap_step) {
		take_sync_word(stitcher, word);
	} else if (kind != EVENT_DATA || !is_in_relay(stitcher)) {
		add_word(stitcher, word);
	}
}

/*
 * Most calls are of plain functions, and return without anything else happening. This takes a run
 * of those, and keeps only the ones that are still open at its end. Returns the word after the run.
 */
static const uint64_t *take_plain(struct stitcher *stitcher, const uint64_t *first,
				  const uint64_t *end)
{
	const uint64_t *at = first;
	uint64_t open[MAX_PLAIN_DEPTH];
	size_t depth = 0;

	for (; at < end; at++) {
		enum event_kind kind = event_kind(*at);

		if (kind == EVENT_CALL && depth < MAX_PLAIN_DEPTH &&
		    !(stitcher->roles[recording_function(stitcher->recording, event_operand(*at))] &
		      ROLE_MAY_BE_ROOT))
			open[depth++] = *at;
		else if (depth && (kind == EVENT_RETURN || kind == EVENT_RAISE))
			depth--;
		else
			break;
	}
	if (at == first)
		return at;

	struct strand *strand = stitcher_current(stitcher);

	if (stitcher->follower.drafts)
		drafts_add_run(stitcher->follower.drafts, strand, first, (size_t)(at - first),
			       stitcher->epoch);
	for (size_t i = 0; i < depth; i++) {
		set_time(stitcher, open[i]);
		add_call(stitcher, strand, open[i],
			 recording_function(stitcher->recording, event_operand(open[i])));
	}
	set_time(stitcher, at[-1]);
	return at;
}

static inline bool is_settled(const struct stitcher *stitcher)
{
	return !stitcher->is_holding && !stitcher->pending && !stitcher->waking && !stitcher->job &&
	       !stitcher->is_cut && !stitcher->running->saved.count;
}

static void take_block(struct stitcher *stitcher, const struct stream *stream)
{
	for (const uint64_t *at = stream->next; at < stream->end; at++) {
		if (event_kind(*at) == EVENT_CALL && is_settled(stitcher) &&
		    !stitcher->follower.began)
			at = take_plain(stitcher, at, stream->end);
		if (at == stream->end)
			break;
		if (event_opens(*at))
			take_entry(stitcher, *at);
		else if (event_kind(*at) == EVENT_SUSPEND)
			take_suspension(stitcher, *at);
		else if (event_closes(*at))
			take_exit(stitcher, *at);
		else
			take_other(stitcher, *at);
	}
}

void stitch_thread(struct stream_pool *pool, const struct thread *thread, const uint16_t *roles,
		   const struct stitch_follower *follower)
{
	AUTO(stream_close) struct stream stream = stream_open(pool, thread);
	struct stitcher stitcher = {
		.trace = pool->trace,
		.recording = thread->recording,
		.roles = roles,
		.follower = *follower,
		.last_parked = memory_zeroed(pool->trace->functions.count, sizeof(struct strand *)),
	};

	stream_skip(&stream, follower->first_chunk);
	stitcher.own = strands_begin(&stitcher, STRAND_THREAD, 0);
	greenlets_begin(&stitcher);
	for (enum stream_result result; (result = stream_advance(&stream)) != STREAM_END;) {
		if (result == STREAM_AFTER_LOSS) {
			settle_all(&stitcher);
			end_everything(&stitcher, EVENT_ABANDON, false);
			stitcher.epoch = stream.epoch;
			stitcher.sync_words.count = 0;
		}
		if (follower->drafts)
			drafts_set_pace(follower->drafts, stream.pace);
		take_block(&stitcher, &stream);
	}
	settle_all(&stitcher);

	bool outlasts = false;

	if (stream_has_all(&stream)) {
		stitcher.now = MAX(stitcher.now, thread->process->end);
		outlasts = thread->process->has_left;
	}
	end_everything(&stitcher, outlasts ? DRAFT_OUTLASTS : EVENT_ABANDON, true);
	strands_end(&stitcher, stitcher.own, EVENT_RETURN, NULL);
	greenlets_free(&stitcher);
	strands_free(&stitcher);
	free(stitcher.stack.items);
	free(stitcher.last_parked);
}
