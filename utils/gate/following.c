#include "utils/gate/following.h"

#include "utils/gate/workers.h"
#include "utils/trace/logical.h"
#include "utils/trace/roles.h"
#include "utils/trace/stitch.h"

/* A hand-off. */
struct gift {
	struct place place;
	uint32_t home; /* as in the giver's struct work */
	bool is_waiting;
};

/* All that a strand does, from its outermost call. */
struct work {
	uint32_t account;
	uint32_t outer;	 /* the frame of another strand that it is running in, or 0 */
	uint32_t home;	 /* an account that it is known to belong to already, or NO_ACCOUNT */
	uint64_t ticket; /* if its hand-off has not been read yet */
	bool is_thread;	 /* it is a thread's own strand, which nobody has handed on */
	struct habits habits;
};

/* A call that is open, whether or not it is running. Its strand_call has its index as `anchor`. */
struct frame {
	struct place place;
	uint32_t root; /* its strand's outermost frame */
	struct turn turn;
	struct workers_frame seen;
	struct work work; /* of an outermost frame */
};

/* What a strand has spent while it ran inside a call that it may not belong to. */
struct visit {
	uint32_t guest;
	uint32_t host;
	struct bill bill;
};

struct late_link {
	uint32_t account;
	uint64_t ticket;
};

struct following {
	struct ledger *ledger;
	const struct trace *trace;
	struct walk_rules rules;
	struct workers workers;
	const struct thread *thread;
	ARRAY(struct frame) frames;
	number_array spare;
	MAP(struct gift) gifts; /* by ticket_key() */
	ARRAY(struct late_link) late_links;
	MAP(struct visit) visits; /* by guest and host */

	/* The strand that has last begun to run inside another, and the frame there. */
	const struct strand *lent_to;
	uint32_t lender;
};

enum doubt following_obstacle(const struct trace *trace, const struct filter *filter)
{
	return trace->threshold || filter->threshold || filter->targets.count || filter->call
		       ? DOUBT_FILTERED
		       : 0;
}

bool following_covers(const struct thread *thread)
{
	return thread->process && logical_has_links(thread->process);
}

static uint64_t ticket_key(const struct following *following, uint32_t ticket)
{
	return (uint64_t)following->thread->process->number << 32 | ticket;
}

static struct frame *frame_at(const struct following *following, uint32_t index)
{
	return &following->frames.items[index];
}

static struct work *work_of(const struct following *following, const struct frame *frame)
{
	return &frame_at(following, frame->root)->work;
}

static uint32_t add_frame(struct following *following)
{
	uint32_t index = following->spare.count ? following->spare.items[--following->spare.count]
						: (uint32_t)following->frames.count;

	array_at(&following->frames, index)->root = index;
	return index;
}

static void lend(void *context, const struct strand *strand, const struct strand_call *outer)
{
	struct following *following = context;

	following->lent_to = strand;
	following->lender = outer ? outer->anchor : 0;
	if (strand->calls.count)
		frame_at(following, strand->calls.items->anchor)->work.outer = following->lender;
}

/* Returns the place that the strand's outermost call is made from. */
static struct place begin_work(struct following *following, const struct strand *strand,
			       struct work *work)
{
	uint64_t key = ticket_key(following, strand->ticket);
	struct gift *gift = strand->ticket ? map_find(&following->gifts, &key, sizeof(key)) : NULL;
	struct place place = { 0 };

	*work = (struct work){ .outer = following->lent_to == strand ? following->lender : 0 };
	work->is_thread = strand_kind(strand) == STRAND_THREAD;
	following->lent_to = NULL;

	const struct place *outer = &frame_at(following, work->outer)->place;

	if (gift && gift->is_waiting) {
		place = gift->place;
		work->home = place.account == outer->account ? place.account : gift->home;

		/* A coroutine's ticket is its address, which another may get. */
		gift->is_waiting = strand_kind(strand) != STRAND_COROUTINE;
	} else if (strand_kind(strand) == STRAND_COROUTINE) {
		place = *outer;
		work->home = place.account;
		ledger_keep(following->ledger, place.account);
	} else if (strand->ticket) {
		work->ticket = key;
	}
	place.account = work->account = ledger_begin_work(following->ledger, place.account);
	return place;
}

static void end_work(struct following *following, const struct work *work, bool has_returned,
		     uint64_t time)
{
	workers_end(&following->workers, &work->habits, work->account, has_returned, time);
	if (work->ticket) {
		ledger_keep(following->ledger, work->account);
		*array_add(&following->late_links) =
			(struct late_link){ work->account, work->ticket };
	}
	ledger_end_work(following->ledger, work->account);
}

/*
 * The account that spends what the frame does at this time. Work that --during has seen handed on
 * counts to its end, for its givers alone.
 */
static uint32_t account_at(const struct following *following, const struct frame *frame,
			   uint64_t time)
{
	const struct walk_rules *rules = &following->rules;

	if (time < rules->from || !frame->place.account)
		return NO_ACCOUNT;
	if (time <= rules->to)
		return frame->place.account;
	return rules->filter->during && !rules->filter->range.has_to
		       ? work_of(following, frame)->account
		       : NO_ACCOUNT;
}

static void charge_visit(struct following *following, const struct frame *frame, uint32_t host)
{
	const uint32_t key[] = { work_of(following, frame)->account, host };
	struct visit *visit = map_at(&following->visits, key, sizeof(key));

	visit->guest = key[0];
	visit->host = host;
	ledger_keep(following->ledger, visit->guest);
	ledger_keep(following->ledger, host);
	ledger_charge(following->ledger, &visit->bill, &frame->place, &frame->turn);
}

static void charge(struct following *following, const struct frame *frame)
{
	struct ledger *ledger = following->ledger;
	const struct turn *turn = &frame->turn;
	const struct work *work = work_of(following, frame);
	uint32_t account = account_at(following, frame, turn->time);
	uint32_t host = frame_at(following, work->outer)->place.account;

	if (!account || !meters_concern(ledger->meters, turn->function)->callees.count)
		return;
	ledger_charge(ledger, &ledger_at(ledger, account)->bill, &frame->place, turn);
	if (turn->time > following->rules.to) {
		if (ledger_at(ledger, account)->parent || work->ticket)
			meters_see(ledger->meters, turn->function);
		return;
	}
	meters_see(ledger->meters, turn->function);
	if (host && host != work->home)
		charge_visit(following, frame, host);
	if (frame->seen.is_in_loop || (account == work->account && work->is_thread))
		meters_doubt(ledger->meters, turn->function, DOUBT_NO_TICKET);
	if (!turn->thread->process->has_handoffs && account == work->account &&
	    !ledger_at(ledger, host)->scope && (work->ticket || !following_is_main(turn->thread)))
		meters_doubt(ledger->meters, turn->function, DOUBT_UNLINKED);
}

static void begin_call(void *context, struct strand *strand, const struct stitch_entry *entry)
{
	struct following *following = context;
	uint32_t index = array_last(&strand->calls)->anchor = add_frame(following);
	const struct frame *caller =
		strand->calls.count > 1 ? frame_at(following, array_last(&strand->calls)[-1].anchor)
					: NULL;
	struct frame *frame = frame_at(following, index);
	const struct place from =
		caller ? caller->place : begin_work(following, strand, &frame->work);
	bool is_shown = entry->sight != SIGHT_HIDDEN;

	if (caller)
		frame->root = caller->root;
	frame->turn = (struct turn){
		.function = entry->shown_as,
		.site = entry->site,
		.is_resume = entry->kind == EVENT_RESUME,
		.time = recording_time(following->thread->recording, entry->ticks),
		.thread = following->thread,
		.lane = strand_kind(strand) == STRAND_JOB ? 0 : strand->key,
	};
	frame->place = is_shown ? ledger_enter(following->ledger, &from, &frame->turn) : from;
	frame->place.opened = 0;

	struct work *work = work_of(following, frame);

	frame->seen = workers_enter(&following->workers, caller ? &caller->seen : NULL,
				    array_last(&strand->calls)->function, &work->habits,
				    account_at(following, frame, frame->turn.time));
	if (work->habits.serves && work->outer)
		work_of(following, frame_at(following, work->outer))->habits.serves = true;
	if (is_shown && entry->kind == EVENT_CALL)
		charge(following, frame);
	if (entry->sight == SIGHT_SHOWN && frame->turn.time <= following->rules.to)
		ledger_open(following->ledger, &frame->place, &frame->turn);
	else if (is_shown &&
		 meters_concern(following->ledger->meters, entry->shown_as)->is_collection)
		frame->place.account = NO_ACCOUNT;
}

static void end_call(void *context, const struct strand *strand, enum event_kind exit,
		     uint64_t ticks)
{
	struct following *following = context;
	uint32_t index = array_last(&strand->calls)->anchor;
	struct frame *frame = frame_at(following, index);

	frame->turn.is_suspension = exit == EVENT_SUSPEND;
	frame->turn.time = recording_time(following->thread->recording, ticks);
	ledger_close(following->ledger, &frame->place, &frame->turn);
	workers_leave(&frame->seen, &work_of(following, frame)->habits, exit == EVENT_RETURN,
		      frame->turn.time);
	if (frame->root == index)
		end_work(following, &frame->work, exit == EVENT_RETURN, frame->turn.time);
	frame->place.account = NO_ACCOUNT;
	*array_add(&following->spare) = index;
}

/* What -N leaves out, such as an import or a fixture, hands on nothing that counts. */
static void give(void *context, const struct strand *strand, uint32_t ticket, uint64_t ticks)
{
	struct following *following = context;
	const struct strand_call *call = strand->calls.count ? array_last(&strand->calls) : NULL;
	uint64_t key = ticket_key(following, ticket);
	struct gift *gift = map_at(&following->gifts, &key, sizeof(key));

	*gift = (struct gift){ .is_waiting = true };
	if (!call || ((call->state & SELECT_MUTED) && !following->rules.select.max_depth))
		return;

	const struct frame *frame = frame_at(following, call->anchor);

	if (frame->seen.begins_request)
		return;
	gift->place = frame->place;
	gift->place.account =
		account_at(following, frame, recording_time(following->thread->recording, ticks));
	gift->home = gift->place.account ? work_of(following, frame)->home : NO_ACCOUNT;
	ledger_keep(following->ledger, gift->place.account);
}

static void make_late_links(struct following *following)
{
	array_for_each(link, &following->late_links) {
		const struct gift *gift =
			map_find(&following->gifts, &link->ticket, sizeof(link->ticket));

		if (gift)
			ledger_at(following->ledger, link->account)->parent = gift->place.account;
	}
}

static bool is_under(const struct ledger *ledger, uint32_t account, uint32_t scope)
{
	while (account && ledger_at(ledger, account)->scope != scope)
		account = ledger_at(ledger, account)->parent;
	return account;
}

static void settle_visit(struct ledger *ledger, struct visit *visit)
{
	for (uint32_t at = visit->host; at; at = ledger_at(ledger, at)->parent) {
		struct account *host = ledger_at(ledger, at);

		if (host->scope && !is_under(ledger, visit->guest, host->scope))
			bill_merge(&host->guests, &visit->bill, ledger->meters->scratch);
	}
	free(visit->bill.charges.items);
}

static void read_threads(struct following *following, struct trace *trace, const uint16_t *roles)
{
	AUTO(stream_pool_free) struct stream_pool pool = { .trace = trace, .gaps = &trace->gaps };
	struct stitch_follower follower = {
		.rules = &following->rules,
		.context = following,
		.began = begin_call,
		.finished = end_call,
		.lent = lend,
		.gave = give,
	};

	array_for_each(thread, &trace->threads) {
		if (!following_covers(thread) || !walk_rules_want_thread(&following->rules, thread))
			continue;

		/* A chunk repeats the frames that are open, but not the tasks that they are in. */
		follower.first_chunk = thread->process->has_lanes || thread->process->has_coroutines
					       ? 0
					       : walk_rules_first_chunk(&following->rules, thread);
		following->thread = thread;
		stitch_thread(&pool, thread, roles, &follower);
	}
}

void following_charge(struct ledger *ledger, struct trace *trace, const struct filter *filter)
{
	if (!logical_is_of_use(trace))
		return;

	AUTO_FREE uint16_t *roles = roles_find(trace);
	struct following following = { ledger, trace, .workers = workers_new(ledger, roles) };

	walk_rules_init(&following.rules, trace, filter, &trace->gaps);
	array_add(&following.frames);
	read_threads(&following, trace, roles);
	make_late_links(&following);
	workers_finish(&following.workers);
	array_for_each(visit, &following.visits)
		settle_visit(ledger, visit);
	walk_rules_free(&following.rules);
	free(following.frames.items);
	free(following.spare.items);
	free(following.late_links.items);
	map_free(&following.gifts);
	map_free(&following.visits);
}
