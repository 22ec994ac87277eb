/* A summary as text, JSON or Markdown. */
#pragma once

#include "utils/summary/summary.h"
#include "utils/view/table.h"

/* Text fits these, and leaves a line for a warning if the trace has gaps. */
#define SUMMARY_LINES 60
#define SUMMARY_COLUMNS 100

/* Prunes the summary to the room that its findings leave. */
void summary_print(struct output *out, struct summary *summary, enum view_format format);
