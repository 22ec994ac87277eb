/*
 * What lies between two of a thread's events: a payment by the net clock, waits, and stretches of
 * the tracer's own work. For cursor.c alone.
 */
#pragma once

#include "utils/trace/cursor.h"

/* Before the first event, if the rules have waits. */
void intervals_begin_waits(struct cursor *cursor);

/* Moves on to the time of the next event, and shows what the rules keep of the interval. */
void intervals_advance(struct cursor *cursor, uint64_t ticks);

/* Notes that the tracer has just worked for so many ticks. The next interval will show it. */
void intervals_add_stretch(struct cursor *cursor, uint64_t end_ticks, uint64_t ticks);

/* Moves on to the thread's end. */
void intervals_finish(struct cursor *cursor, uint64_t ticks);
