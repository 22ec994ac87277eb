/*
 * What --keep-last drops while a live trace is being opened. The recorder replaces the events file,
 * and then deletes the logs of the processes that have no events left. A reader that has the
 * earlier file open still finds their events, and leaves those out as the recorder has.
 */
#pragma once

#include "utils/trace/trace.h"

#define DROPPED_REASON "--keep-last dropped the oldest calls"

/* Whether the recorder has replaced the events file since the trace opened it. */
bool dropped_meanwhile(const struct trace *trace);

/* Removes the threads that have no process. */
void dropped_forget_threads(struct trace *trace);
