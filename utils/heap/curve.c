#include "utils/heap/curve.h"

#include <sys/param.h>

struct curve curve_new(heap_point_array *points, uint64_t from, uint64_t to, size_t intervals)
{
	return (struct curve){ points, from, to, .width = (to - MIN(from, to)) / intervals + 1 };
}

static void keep(heap_point_array *points, struct heap_point point)
{
	if (!points->count || array_last(points)->bytes != point.bytes)
		*array_add(points) = point;
}

void curve_end(struct curve *curve)
{
	bool is_rising = curve->low.time < curve->high.time;

	if (!curve->has_interval)
		return;
	keep(curve->points, is_rising ? curve->low : curve->high);
	keep(curve->points, is_rising ? curve->high : curve->low);
	keep(curve->points, curve->last);
	curve->has_interval = false;
}

void curve_add(struct curve *curve, struct heap_point point)
{
	if (point.time > curve->to || curve->from > curve->to)
		return;
	if (point.time < curve->from) {
		curve->points->count = 0;
		keep(curve->points, (struct heap_point){ curve->from, point.bytes });
		return;
	}
	if (point.time - curve->start >= curve->width)
		curve_end(curve);
	if (!curve->has_interval) {
		curve->has_interval = true;
		curve->start = point.time;
		curve->low = curve->high = point;
	}
	if (point.bytes < curve->low.bytes)
		curve->low = point;
	if (point.bytes > curve->high.bytes)
		curve->high = point;
	curve->last = point;
}
