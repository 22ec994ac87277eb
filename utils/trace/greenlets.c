/* Follows a stitcher's thread from one greenlet's stack to another's. */
#include <search.h>

#include "utils/trace/stitcher.h"

static struct greenlet *add_greenlet(struct stitcher *stitcher, uint32_t number, struct slot home)
{
	struct greenlet *greenlet = memory_zeroed(1, sizeof(*greenlet));

	*greenlet = (struct greenlet){ .key = number, .home = home };
	memory_check(tsearch(greenlet, &stitcher->greenlets, compare_numbers));
	return greenlet;
}

static void free_greenlet(void *greenlet)
{
	free(((struct greenlet *)greenlet)->saved.items);
	free(greenlet);
}

static void remove_greenlet(struct stitcher *stitcher, struct greenlet *greenlet)
{
	tdelete(greenlet, &stitcher->greenlets, compare_numbers);
	free_greenlet(greenlet);
}

void greenlets_begin(struct stitcher *stitcher)
{
	stitcher->running = add_greenlet(stitcher, 0, (struct slot){ .strand = stitcher->own });
}

/* The innermost Python frame, if it is a coroutine's and it is what calls switch(). */
static const struct slot *switching_coroutine(const struct stitcher *stitcher)
{
	const struct slot *slot = stitcher->stack.count ? array_last(&stitcher->stack) : NULL;

	if (slot && slot > stitcher->stack.items &&
	    !(stitcher->roles[slot->function] & ROLE_PYTHON))
		slot--;
	return slot && (stitcher->roles[slot->function] & ROLE_COROUTINE) && stitcher_call(slot)
		       ? slot
		       : NULL;
}

static struct greenlet *find_target(struct stitcher *stitcher, uint32_t number)
{
	struct greenlet *target = strands_search(&stitcher->greenlets, number);
	const struct slot *maker = switching_coroutine(stitcher);

	if (target && (!target->home.serial || stitcher_call(&target->home)))
		return target;

	/* It has outlived the coroutine that made it. */
	if (target)
		remove_greenlet(stitcher, target);
	if (maker && number == stitcher->last_ticket)
		return add_greenlet(stitcher, number, *maker);
	return add_greenlet(
		stitcher, number,
		(struct slot){ .strand = strands_begin(stitcher, STRAND_GREENLET, number) });
}

static struct strand *innermost_of(const struct greenlet *greenlet)
{
	return greenlet->saved.count && array_last(&greenlet->saved)->strand->is_open
		       ? array_last(&greenlet->saved)->strand
		       : greenlet->home.strand;
}

/* The target's calls are to lie in the coroutine's, and not in this call of switch(). */
static void end_switch_call(struct stitcher *stitcher)
{
	const struct slot *top = array_last(&stitcher->stack);
	struct strand_call *call = stitcher_call(top);

	if (!call || top == switching_coroutine(stitcher) ||
	    call != array_last(&top->strand->calls))
		return;
	call->is_paused = false;
	strands_end_call(stitcher, top->strand, EVENT_RETURN, call->paused_at);
}

void greenlets_switch(struct stitcher *stitcher, uint32_t number)
{
	struct greenlet *origin = stitcher->running;

	if (number == origin->key)
		return;

	struct greenlet *target = find_target(stitcher, number);
	struct strand *left = stitcher_current(stitcher), *entered = innermost_of(target);

	if (left == entered && target->home.serial && switching_coroutine(stitcher))
		end_switch_call(stitcher);
	if (left != entered && left->calls.count)
		strands_begin_await(left, stitcher->now);
	if (left != entered && !target->saved.count)
		strands_end_await(stitcher, entered);

	slot_array unused = origin->saved;

	origin->saved = stitcher->stack;
	stitcher->stack = (slot_array){ unused.items, 0, unused.capacity };
	stitcher->pending = stitcher->restored = 0;
	stitcher->running = target;

	/* It has ended, or has nothing that could be shown. */
	if (!origin->saved.count && origin->key) {
		if (!origin->home.serial)
			strands_end(stitcher, origin->home.strand, EVENT_ABANDON, NULL);
		remove_greenlet(stitcher, origin);
	}
}

bool greenlets_restore(struct stitcher *stitcher, enum event_kind kind, uint32_t function)
{
	slot_array *saved = &stitcher->running->saved;
	const struct slot *slot = &saved->items[stitcher->restored];
	struct strand *innermost = innermost_of(stitcher->running);
	bool is_next = kind == EVENT_RESUME && slot->function == function && slot->strand->is_open;

	if (is_next) {
		*array_add(&stitcher->stack) = *slot;
		if (stitcher_call(slot))
			strands_go_on(stitcher, stitcher_call(slot), stitcher->now);
	}
	if (!is_next || ++stitcher->restored == saved->count) {
		saved->count = 0;
		strands_end_await(stitcher, innermost);
	}
	return is_next;
}

void greenlets_free(struct stitcher *stitcher)
{
	tdestroy(stitcher->greenlets, free_greenlet);
	stitcher->greenlets = NULL;
}
