/*
 * A trace's times as the clock on the wall gave them, in the reader's time zone. They count on from
 * the start of the recording, so a clock that was set meanwhile is not followed.
 */
#pragma once

#include "utils/trace/trace.h"

#define WALL_TIME_WIDTH 15 /* "23:59:59.123456" */

struct wall_clock {
	uint64_t origin; /* of the trace's times, in nanoseconds since 1970 */
	uint64_t second; /* the one that the texts below are of */

	/* Of the latest reading */
	uint64_t nanoseconds; /* since 1970 */
	char date[16];	      /* "2026-12-31" */
	char time[WALL_TIME_WIDTH + 1];
	char zone[8];	 /* "+01:00" */
	bool is_new_day; /* the date or the zone is not that of the reading before */
};

/* For a trace that has `realtime`. */
struct wall_clock wall_clock_new(const struct trace *trace);

/* `time` is that of an event. Readings may come in any order. */
void wall_clock_read(struct wall_clock *clock, uint64_t time);
