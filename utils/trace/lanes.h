/* The asyncio tasks and greenlets of a trace. They are described among the events. */
#pragma once

#include "utils/trace/trace.h"

/* Fills in trace->lanes, once, by reading every process that has any. Walks then give lanes. */
void lanes_load(struct trace *trace);
void lanes_free(struct trace *trace);

/* 1 + the index of the lane that a thread's events call by this number, or 0. */
uint32_t lanes_find(const struct trace *trace, const struct thread *thread, uint32_t number);
