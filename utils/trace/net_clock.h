/*
 * Takes the tracer's cost off one thread's time. For cursors alone.
 *
 * Costs add to a debt, and each interval between two events pays as much of it as the interval is
 * long. So net time, which is recorded time less all that has been paid, never goes back.
 */
#pragma once

#include <sys/param.h>

#include "utils/trace/trace.h"

/* Prices and debts are in nanoseconds, with this many bits of fraction. */
#define NET_FRACTION_BITS 16
#define NET_FRACTION_MASK ((1u << NET_FRACTION_BITS) - 1)

/* A frame's cost is cost_of_function(), or this if the frame is inherited. */
#define NET_FREE (COST_NATIVE + 1)

struct net_prices {
	const struct recording *recording;
	bool has_weights;
	bool are_fixed; /* they are those of recording->costs, whatever the pace */
	struct pace pace;
	int64_t max_carried;	 /* in whole nanoseconds: the debt that may outlast an interval */
	uint64_t of[COST_TICKS]; /* 0 for a cost without a weight */
	uint64_t quarters[NET_FREE + 1][EVENT_EPOCH]; /* of a frame's cost, by the kind of event */
};

/* The debt is `charged` less `settled`. Kept apart, they make a short chain from event to event. */
struct net_clock {
	uint64_t charged;
	int64_t settled; /* paid or forgiven; this and `paid` are in whole nanoseconds */
	uint64_t paid;
};

static inline uint64_t net_clock_debt(const struct net_clock *clock)
{
	return clock->charged - ((uint64_t)clock->settled << NET_FRACTION_BITS);
}

struct net_prices net_prices_new(const struct trace *trace, const struct recording *recording,
				 bool are_fixed);

/*
 * Call this before each chunk, and each block from a ring. A pace that is not known leaves the
 * prices as they are. The debt loses its fraction, so that a reader who starts later can come to
 * agree.
 */
void net_clock_begin_block(struct net_clock *clock, struct net_prices *prices, struct pace pace);

/* Adds a cost `amount` times, or for COST_TICKS that many ticks. */
void net_clock_charge(struct net_clock *clock, const struct net_prices *prices, enum cost cost,
		      uint64_t amount);

/* Lets an interval below 2^63 pass, and returns what it pays. The caller adds that to `paid`. */
static inline uint64_t net_clock_pay(struct net_clock *clock, const struct net_prices *prices,
				     uint64_t interval)
{
	int64_t due = (int64_t)(clock->charged >> NET_FRACTION_BITS);
	uint64_t reached = MIN((uint64_t)due, (uint64_t)clock->settled + interval);
	uint64_t payment = reached - (uint64_t)clock->settled;

	clock->settled = MAX((int64_t)reached, due - prices->max_carried);
	return payment;
}
