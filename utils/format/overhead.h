/*
 * What recording costs the program, so that readers can take it off.
 *
 * A CPU's speed changes from one moment to the next. So each thread times two small loops every so
 * often, which is its pace. A cost is so many steps of the one loop, its weight, and a part of its
 * clock reads, which are the steps of the other.
 */
#pragma once

#include "utils/format/event.h"
#include "utils/format/log.h"

enum cost {
	/* Of an entry and its exit together. */
	COST_CALL,	/* a Python function's */
	COST_RESUME,	/* a generator's */
	COST_COROUTINE, /* a coroutine's, both at its start and when it goes on */
	COST_BUILTIN,	/* a C function's, under its Python name */
	COST_NATIVE,	/* any other frame's */

	/* The same, where a filter has kept the frame out of the ring. */
	COST_HIDDEN_CALL,
	COST_HIDDEN_RESUME,
	COST_HIDDEN_NATIVE,

	COST_RAISE,  /* on top of the above, if an exception ends a Python function */
	COST_TASK,   /* of an EVENT_TASK */
	COST_VALUES, /* of a note of values, or of a backtrace */
	COST_SYNC,

	/* See lines.h. */
	COST_LINE,
	COST_LINE_STEP,	 /* on top of that, for each step of the line's length */
	COST_LINE_ENTRY, /* on top of the cost of a call or a resume whose lines are recorded */
	COST_WEIGHED,	 /* how many have a weight */

	COST_TICKS = 15, /* a slow path, which was timed */
};

/* A weight is in thousandths of a step. */
#define WEIGHT_UNIT 1000

/* The ticks that PACE_STEPS steps of each loop took. Both are 0 if that is not known. */
struct pace {
	uint16_t work;
	uint16_t clock; /* 0 while times come from samples */
};

#define PACE_STEPS 32

/* Of a call, and not a resume. */
static inline enum cost cost_of_function(enum function_kind kind, bool awaits)
{
	if (awaits)
		return COST_COROUTINE;
	return kind == FUNCTION_KIND_PYTHON    ? COST_CALL
	       : kind == FUNCTION_KIND_BUILTIN ? COST_BUILTIN
					       : COST_NATIVE;
}

static inline bool cost_is_of_python(enum cost cost)
{
	return cost <= COST_COROUTINE;
}

static inline unsigned cost_clock_reads(enum cost cost)
{
	return cost <= COST_NATIVE ? 2 : cost == COST_SYNC || cost == COST_LINE;
}

/* Of a note for which note_is_of_frame() holds. */
static inline enum cost cost_of_note(uint32_t type)
{
	return type == NOTE_LINE_ENTRY ? COST_LINE_ENTRY : COST_VALUES;
}

/* Where a LOG_WEIGHTS has its weight. */
static inline unsigned cost_place(enum cost cost)
{
	return cost + (cost >= (enum cost)WEIGHTS_ARE_TIMED);
}

/*
 * What the clock reads add, in ticks times PACE_STEPS. A CPU overlaps a read with the work around
 * it: up to three quarters of the read, and up to two and a half steps.
 */
static inline unsigned cost_of_clock(enum cost cost, struct pace pace)
{
	unsigned most = 3u * pace.clock / 4, room = 5u * pace.work / 2;

	return cost_clock_reads(cost) * (pace.clock - (most < room ? most : room));
}

/* In ticks, times PACE_STEPS * WEIGHT_UNIT. */
static inline uint64_t cost_at(enum cost cost, int32_t weight, struct pace pace)
{
	int64_t sum =
		(int64_t)weight * pace.work + (int64_t)cost_of_clock(cost, pace) * WEIGHT_UNIT;

	return sum > 0 ? (uint64_t)sum : 0;
}

/* An EVENT_OVERHEAD's operand is | amount: 24 | enum cost: 4 |. */
#define OVERHEAD_MAX_AMOUNT 0xffffffu

static inline uint32_t overhead_operand(enum cost cost, uint32_t amount)
{
	return amount << 4 | cost;
}

static inline enum cost overhead_cost(uint64_t event)
{
	return (enum cost)(event_operand(event) & 15);
}

static inline uint32_t overhead_amount(uint64_t event)
{
	return event_operand(event) >> 4;
}
