/* All that the browser shows, which keys.c changes and draw.c draws. */
#pragma once

#include "utils/analysis/graph.h"
#include "utils/analysis/site_labels.h"
#include "utils/analysis/times.h"
#include "utils/tui/pane.h"

struct session {
	const struct trace *trace;
	struct stats stats;
	struct times times;
	struct times_notes notes;
	struct graph_focus whole; /* from which callers and callees are derived */
	char **labels;		  /* by function */
	struct site_labels sites;

	struct pane graph;
	struct pane report;
	struct pane *base;	  /* one of those two */
	ARRAY(struct pane) jumps; /* on top of it */

	ARRAY(char) query; /* UTF-8, and terminated */
	bool is_typing;
	bool *matches; /* by function */

	const char *message; /* until the next key */
	bool shows_help;
	int help_top;
	bool is_over;
};

static inline struct pane *session_pane(struct session *session)
{
	return session->jumps.count ? array_last(&session->jumps) : session->base;
}
