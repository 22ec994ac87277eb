#include "utils/view/wall_clock.h"

#include <time.h>

#define SECOND 1000000000u

struct wall_clock wall_clock_new(const struct trace *trace)
{
	const struct recording *first = trace->recording;

	tzset();
	return (struct wall_clock){ .origin =
					    recording_realtime(first, first->origin) - first->delay,
				    .second = UINT64_MAX };
}

static void begin_second(struct wall_clock *clock)
{
	const struct wall_clock before = *clock;
	struct tm parts;

	localtime_r(&(time_t){ (time_t)clock->second }, &parts);
	strftime(clock->date, sizeof(clock->date), "%F", &parts);
	strftime(clock->time, sizeof(clock->time), "%T.000000", &parts);
	strftime(clock->zone, sizeof(clock->zone), "%z", &parts);
	memmove(clock->zone + strlen("+01:"), clock->zone + strlen("+01"), sizeof("00"));
	clock->zone[strlen("+01")] = ':';
	clock->is_new_day =
		strcmp(clock->date, before.date) != 0 || strcmp(clock->zone, before.zone) != 0;
}

void wall_clock_read(struct wall_clock *clock, uint64_t time)
{
	clock->nanoseconds = clock->origin + time;
	clock->is_new_day = false;
	if (clock->nanoseconds / SECOND != clock->second) {
		clock->second = clock->nanoseconds / SECOND;
		begin_second(clock);
	}

	uint64_t microseconds = clock->nanoseconds % SECOND / 1000;

	for (size_t i = WALL_TIME_WIDTH; i-- > strlen("23:59:59."); microseconds /= 10)
		clock->time[i] = (char)('0' + microseconds % 10);
}
