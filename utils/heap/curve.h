/* Draws a size over time with a bounded number of points, and without losing a high or a low. */
#pragma once

#include "utils/trace/heap.h"

#define CURVE_INTERVALS 2000u

struct curve {
	heap_point_array *points;
	uint64_t from;
	uint64_t to;
	uint64_t width;

	bool has_interval; /* the rest is of the one in hand */
	uint64_t start;
	struct heap_point low, high, last;
};

/* The time is cut into so many intervals, and at most three points of each are kept. */
struct curve curve_new(heap_point_array *points, uint64_t from, uint64_t to, size_t intervals);

/* In time order. The last point before `from` is moved there, and those after `to` are left out. */
void curve_add(struct curve *curve, struct heap_point point);
void curve_end(struct curve *curve);
