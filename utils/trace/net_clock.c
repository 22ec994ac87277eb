#include "utils/trace/net_clock.h"

#include "utils/trace/limits.h"

/* Enough to even out a few calls. More would let an overestimate shorten a later, long call. */
#define MAX_CARRIED_NS 300u

/* With a sampled clock, one interval pays for all the events of a period, and ticks come late. */
#define CARRIED_PERIODS 2u
#define MAX_PERIOD_NS 1000000000u

/* With these, no block of events can make a debt overflow. */
#define MAX_PRICE ((uint64_t)LIMIT_COST / 1000 << NET_FRACTION_BITS)
#define MAX_DEBT ((uint64_t)1 << 62)

static uint64_t price_of_picoseconds(uint64_t picoseconds)
{
	return (picoseconds << NET_FRACTION_BITS) / 1000;
}

/* Of `ticks` divided by `unit`. */
static unsigned __int128 price_of_ticks(const struct recording *recording, uint64_t ticks,
					uint32_t unit)
{
	return ((unsigned __int128)ticks * recording->tick_scale >> (32 - NET_FRACTION_BITS)) /
	       unit;
}

/* An exit's price goes by its own kind, as a chunk does not repeat how its open frames began. */
static void set_quarters(struct net_prices *prices)
{
	for (enum cost cost = 0; cost < NET_FREE; cost++) {
		uint64_t *quarters = prices->quarters[cost];

		quarters[EVENT_CALL] = quarters[EVENT_RETURN] = quarters[EVENT_RAISE] =
			prices->of[cost] / 4;
		quarters[EVENT_RESUME] = quarters[EVENT_SUSPEND] =
			prices->of[cost == COST_CALL ? COST_RESUME : cost] / 4;
	}
}

struct net_prices net_prices_new(const struct trace *trace, const struct recording *recording,
				 bool are_fixed)
{
	uint64_t period = MIN(trace->sampling.period, MAX_PERIOD_NS);
	struct net_prices prices = {
		.recording = recording,
		.has_weights = trace->has_weights,
		.are_fixed = are_fixed,
		.max_carried = (int64_t)MAX(CARRIED_PERIODS * period, MAX_CARRIED_NS),
	};

	if (are_fixed) {
		prices.of[COST_CALL] = prices.of[COST_RESUME] =
			price_of_picoseconds(recording->costs.python);
		prices.of[COST_BUILTIN] = prices.of[COST_NATIVE] =
			price_of_picoseconds(recording->costs.native);
		prices.of[COST_SYNC] = price_of_picoseconds(recording->costs.sync);
		set_quarters(&prices);
	}
	return prices;
}

static void set_debt(struct net_clock *clock, unsigned __int128 debt)
{
	clock->charged = (uint64_t)MIN(debt, MAX_DEBT);
	clock->settled = 0;
}

void net_clock_begin_block(struct net_clock *clock, struct net_prices *prices, struct pace pace)
{
	const struct recording *recording = prices->recording;

	set_debt(clock, net_clock_debt(clock) & ~(uint64_t)NET_FRACTION_MASK);
	if (!pace.work)
		pace = prices->pace.work ? prices->pace : recording->first_pace;
	if (!prices->has_weights ||
	    (pace.work == prices->pace.work && pace.clock == prices->pace.clock))
		return;
	prices->pace = pace;
	for (enum cost cost = 0; cost < COST_WEIGHED; cost++) {
		unsigned __int128 price =
			price_of_ticks(recording, cost_at(cost, recording->weights[cost], pace),
				       PACE_STEPS * WEIGHT_UNIT);

		prices->of[cost] = (uint64_t)MIN(price, MAX_PRICE);
	}
	set_quarters(prices);
}

void net_clock_charge(struct net_clock *clock, const struct net_prices *prices, enum cost cost,
		      uint64_t amount)
{
	unsigned __int128 debt = net_clock_debt(clock);

	if (cost != COST_TICKS)
		debt += (unsigned __int128)prices->of[cost] * amount;
	else if (prices->has_weights || prices->are_fixed)
		debt += price_of_ticks(prices->recording, amount, 1);
	set_debt(clock, debt);
}
