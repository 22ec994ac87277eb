#include "utils/gate/budget.h"

#include "utils/gate/following.h"
#include "utils/trace/lanes.h"

struct metering {
	struct ledger ledger;
	struct bill whole;   /* for the budgets that are under nothing */
	enum doubt obstacle; /* to following any work, or 0 */
};

static bool is_followed(const struct metering *metering, const struct thread *thread)
{
	return !metering->obstacle && following_covers(thread);
}

static struct turn turn_of(const struct walk_batch *batch, const struct walk_event *event)
{
	return (struct turn){
		.function = event->function,
		.site = event->site,
		.is_resume = event->flags & WALK_RESUME,
		.is_suspension = event->flags & WALK_SUSPEND,
		.thread = batch->thread,
		.lane = event->lane,
	};
}

static void take_entry(struct metering *metering, const struct walk_batch *batch,
		       const struct walk_event *event)
{
	struct ledger *ledger = &metering->ledger;
	struct place *place = walk_frame(struct place, batch, event);
	const struct turn turn = turn_of(batch, event);
	bool is_call = !(event->flags & WALK_NOT_A_CALL);

	*place = ledger_enter(ledger, place - 1, &turn);
	meters_see(ledger->meters, event->function);
	if (is_call)
		ledger_charge(ledger, &metering->whole, place, &turn);
	if (!ledger->meters->has_scopes || is_followed(metering, batch->thread))
		return;
	if (is_call && place->account)
		ledger_charge(ledger, &ledger_at(ledger, place->account)->bill, place, &turn);
	else if (is_call)
		meters_doubt(ledger->meters, event->function,
			     !event->lane && following_is_main(batch->thread) ? DOUBT_NO_TICKET
			     : metering->obstacle			      ? metering->obstacle
									      : DOUBT_UNLINKED);
	ledger_open(ledger, place, &turn);
}

void budget_collect(struct spending *spending, const struct rules *rules,
		    struct comparison *comparison, struct tree *tree, struct trace *trace,
		    const struct filter *filter)
{
	struct meters meters;

	meters_init(&meters, spending, rules, comparison, trace);

	struct metering metering = { ledger_new(&meters),
				     .obstacle = following_obstacle(trace, filter) };

	if (meters.has_scopes && metering.obstacle)
		lanes_load(trace);

	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);

	tree_init(tree);
	walk_keep_frames(walk, sizeof(struct place));
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		tree_add(tree, &batch);
		walk_for_each(event, &batch) {
			const struct place *place = walk_frame(struct place, &batch, event);

			if (!(event->flags & WALK_EXIT))
				take_entry(&metering, &batch, event);
			else if (place->opened)
				ledger_close(&metering.ledger, place,
					     (struct turn[]){ turn_of(&batch, event) });
		}
	}
	walk_end(walk, &trace->gaps);
	if (meters.has_scopes && !metering.obstacle)
		following_charge(&metering.ledger, trace, filter);
	ledger_end(&metering.ledger);
	meters_judge(&meters, &metering.whole, NO_PATTERN, 0, 1);
	free(metering.whole.charges.items);
	meters_end(&meters);
}

bool budget_has_matched(const struct spending *spending, const char *pattern)
{
	return intern_find(&spending->matched, &pattern, sizeof(pattern)) != INTERN_ABSENT;
}

void spending_free(struct spending *spending)
{
	map_free(&spending->overruns);
	intern_free(&spending->matched);
	free(spending->doubts.items);
}
