#include "utils/gate/budget.h"

#include "utils/base/map.h"
#include "utils/gate/call_sites.h"
#include "utils/gate/normalize.h"
#include "utils/trace/lanes.h"

enum {
	MATCH_KNOWN = 1,
	MATCH_CALLEE = 2,
	MATCH_SCOPE = 4,
	MATCH_COLLECTION = 8,
};

/* A majority vote. */
struct vote {
	uint64_t leader;
	uint64_t lead;
};

/*
 * The calls under one call of a scope. Generators and coroutines of one function that are suspended
 * at the same time in one lane cannot be told apart, so they share an account, and their mean is
 * judged: it is never more than the worst of them spent.
 */
struct account {
	uint32_t scope; /* an index in trace->functions */
	uint64_t holders;
	uint64_t suspended;
	uint64_t calls;
	struct vote node; /* among the calls */
	struct vote site; /* likewise, for a node with a site above it */
};

struct meter {
	const struct budget *budget;
	uint8_t *matches; /* for each function */
	bool is_open;
	uint32_t depth;	      /* of the scope's frame */
	uint32_t collections; /* that are open inside it, by chance, and so spend nothing of it */
	struct account account;
	MAP(struct account) parked;
};

struct metering {
	struct spending *spending;
	struct comparison *comparison;
	const struct tree *tree;
	const struct trace *trace;
	ARRAY(struct meter) meters;
	uint32_t site; /* to blame for the event in hand */
};

static const struct function *function_at(const struct metering *metering, uint32_t node)
{
	return &metering->trace->functions.items[metering->tree->nodes.items[node].function];
}

/* Of the frames inside libraries, only the direct caller and the scope are of interest. */
static void trace_back(const struct metering *metering, const struct account *account,
		       struct overrun *overrun)
{
	const struct tree_node *nodes = metering->tree->nodes.items;
	struct call_path *path = &overrun->path;
	uint32_t site = (uint32_t)(account->site.leader >> 32);

	*path = (struct call_path){ 0 };
	overrun->caller_source = (struct source){ 0 };
	if (site && (uint32_t)account->site.leader == account->node.leader)
		overrun->line = call_sites_source(metering->comparison, metering->trace, site);
	for (uint32_t node = (uint32_t)account->node.leader; node != TREE_ROOT;
	     node = nodes[node].parent) {
		const struct function *function = function_at(metering, node);
		uint32_t parent = nodes[node].parent;
		bool is_wanted = path->count < 2 || function->is_own ||
				 (parent != TREE_ROOT && function_at(metering, parent)->is_own);

		if (path->count && nodes[node].function != account->scope &&
		    (!is_wanted || normalize_role(function) == ROLE_TRANSPARENT))
			continue;
		if (path->count < 2)
			*(path->count ? &overrun->caller_source : &overrun->source) =
				normalize_source(metering->comparison, metering->trace, function);
		if (!call_path_prepend(path, normalize_function(metering->comparison, AFTER,
								metering->trace, function)))
			break;
	}
}

static void settle(struct metering *metering, const struct budget *budget,
		   const struct account *account)
{
	uint64_t calls = (account->calls + account->holders - 1) / account->holders;
	struct spending *spending = metering->spending;

	if (calls <= budget->limit)
		return;

	uint32_t scope =
		budget->under
			? normalize_function(metering->comparison, AFTER, metering->trace,
					     &metering->trace->functions.items[account->scope])
			: NO_FUNCTION;
	const uintptr_t key[] = { (uintptr_t)budget, scope };
	struct overrun *overrun = map_at(&spending->overruns, key, sizeof(key));

	if (calls <= overrun->calls)
		return;
	*overrun = (struct overrun){ .budget = budget, .scope = scope, .calls = calls };
	trace_back(metering, account, overrun);
}

static void vote_for(struct vote *vote, uint64_t candidate, uint64_t votes)
{
	if (candidate == vote->leader) {
		vote->lead += votes;
	} else if (votes > vote->lead) {
		vote->leader = candidate;
		vote->lead = votes - vote->lead;
	} else {
		vote->lead -= votes;
	}
}

static struct account *parked_account(struct meter *meter, const struct thread *thread,
				      const struct walk_event *event)
{
	const uintptr_t key[] = { (uintptr_t)thread, event->lane, event->function };

	return map_at(&meter->parked, key, sizeof(key));
}

static void open_scope(struct meter *meter, const struct thread *thread,
		       const struct walk_event *event)
{
	struct account *parked =
		event->flags & WALK_RESUME ? parked_account(meter, thread, event) : NULL;

	meter->is_open = true;
	meter->depth = event->depth;
	meter->account = (struct account){ .scope = event->function, .holders = 1 };
	if (parked && parked->suspended) {
		meter->account = *parked;
		meter->account.suspended--;
		*parked = (struct account){ 0 };
	}
}

static void close_scope(struct metering *metering, struct meter *meter, const struct thread *thread,
			const struct walk_event *event)
{
	struct account *account = &meter->account;

	meter->is_open = false;
	account->suspended += (event->flags & WALK_SUSPEND) != 0;
	if (!account->suspended) {
		settle(metering, meter->budget, account);
		return;
	}

	struct account *parked = parked_account(meter, thread, event);

	parked->scope = account->scope;
	parked->holders += account->holders;
	parked->suspended += account->suspended;
	parked->calls += account->calls;
	vote_for(&parked->node, account->node.leader, account->node.lead);
	vote_for(&parked->site, account->site.leader, account->site.lead);
}

static bool matches(const struct metering *metering, const char *pattern,
		    const struct function *function)
{
	if (!pattern || !rules_match(pattern, function->name, function->former))
		return false;
	intern_add(&metering->spending->matched, &pattern, sizeof(pattern));
	return true;
}

static uint8_t match(const struct metering *metering, const struct budget *budget, uint32_t index)
{
	const struct function *function = &metering->trace->functions.items[index];
	unsigned result = MATCH_CALLEE * matches(metering, budget->pattern, function) |
			  MATCH_SCOPE * matches(metering, budget->under, function);

	if (!result && budget->under && normalize_role(function) == ROLE_COLLECTION)
		result = MATCH_COLLECTION;
	return (uint8_t)(result | MATCH_KNOWN);
}

/* The tree has just taken the event. A scope inside another is part of that one. */
static void take_event(struct metering *metering, struct meter *meter, const struct thread *thread,
		       const struct walk_event *event)
{
	uint8_t *found = &meter->matches[event->function];
	bool is_exit = event->flags & WALK_EXIT;

	if (!*found)
		*found = match(metering, meter->budget, event->function);
	if (!meter->is_open) {
		if ((*found & MATCH_SCOPE) && !is_exit)
			open_scope(meter, thread, event);
	} else if (*found & MATCH_COLLECTION) {
		meter->collections += is_exit ? -1u : 1;
	} else if (is_exit) {
		if ((*found & MATCH_SCOPE) && event->depth == meter->depth)
			close_scope(metering, meter, thread, event);
	} else if ((*found & MATCH_CALLEE) && !(event->flags & WALK_NOT_A_CALL) &&
		   !meter->collections) {
		meter->account.calls++;
		vote_for(&meter->account.node, metering->tree->current, 1);
		vote_for(&meter->account.site,
			 (uint64_t)metering->site << 32 | metering->tree->current, 1);
	}
}

/* The project's innermost line, or else the call's own. A frame's item is the former, or 0. */
static uint32_t site_to_blame(const struct trace *trace, const struct walk_batch *batch,
			      const struct walk_event *event)
{
	uint32_t *own = walk_frame(uint32_t, batch, event);

	*own = event->site && trace->sites.items[event->site].is_own ? event->site : own[-1];
	return *own ? *own : event->site;
}

static void finish_meter(struct metering *metering, struct meter *meter)
{
	if (meter->is_open)
		settle(metering, meter->budget, &meter->account);
	array_for_each(account, &meter->parked)
		if (account->holders)
			settle(metering, meter->budget, account);
	map_free(&meter->parked);
	free(meter->matches);
}

void budget_collect(struct spending *spending, const struct rules *rules,
		    struct comparison *comparison, struct tree *tree, struct trace *trace,
		    const struct filter *filter)
{
	struct metering metering = { spending, comparison, tree, trace, { 0 }, 0 };

	lanes_load(trace);

	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);

	array_for_each(budget, &rules->budgets)
		*array_add(&metering.meters) = (struct meter){
			.budget = budget,
			.matches = memory_zeroed(trace->functions.count, 1),
			.is_open = !budget->under,
			.account = { .scope = UINT32_MAX, .holders = 1 },
		};
	tree_init(tree);
	walk_keep_frames(walk, sizeof(uint32_t));
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		for (size_t i = 0; i < batch.count; i++) {
			tree_add(tree,
				 &(struct walk_batch){ .events = &batch.events[i], .count = 1 });
			metering.site = site_to_blame(trace, &batch, &batch.events[i]);
			array_for_each(meter, &metering.meters)
				take_event(&metering, meter, batch.thread, &batch.events[i]);
		}
	}
	walk_end(walk, &trace->gaps);
	array_for_each(meter, &metering.meters)
		finish_meter(&metering, meter);
	free(metering.meters.items);
}

bool budget_has_matched(const struct spending *spending, const char *pattern)
{
	return intern_find(&spending->matched, &pattern, sizeof(pattern)) != INTERN_ABSENT;
}

void spending_free(struct spending *spending)
{
	map_free(&spending->overruns);
	intern_free(&spending->matched);
}
