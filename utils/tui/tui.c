#include "utils/tui/tui.h"

#include "utils/analysis/labels.h"
#include "utils/tui/draw.h"
#include "utils/tui/keys.h"

static void read_trace(struct session *session, struct trace *trace,
		       const struct tui_options *options)
{
	struct tree tree;

	*session = (struct session){
		.trace = trace,
		.labels = labels_new(trace, LABEL_SHORT),
		.base = &session->graph,
		.matches = memory_zeroed(trace->functions.count, sizeof(*session->matches)),
	};
	graph_collect(&tree, trace, options->filter, &options->graph);
	pane_init_tree(&session->graph, PANE_GRAPH, trace, &tree);
	stats_collect(&session->stats, trace, options->filter, STATS_BY_FUNCTION, NULL);
	session->times = times_of(trace, options->filter->is_net, session->stats.total,
				  session->stats.tracer);
	session->notes = times_notes(&session->times);
	pane_init_report(&session->report, trace, &session->stats);
	graph_focus(&session->whole, trace, options->filter, &options->graph, "");
}

static void free_session(struct session *session)
{
	array_for_each(pane, &session->jumps)
		pane_free(pane);
	pane_free(&session->graph);
	pane_free(&session->report);
	stats_free(&session->stats);
	graph_focus_free(&session->whole);
	labels_free(session->labels);
	site_labels_free(&session->sites);
	free(session->jumps.items);
	free(session->query.items);
	free(session->matches);
}

bool tui_run(struct trace *trace, const struct tui_options *options, struct error *error)
{
	struct session session;

	read_trace(&session, trace, options);

	bool opened = screen_open(options->colour, error);

	while (opened && !session.is_over) {
		struct screen_line last = draw_session(&session);

		keys_press(&session, screen_read_key(session.is_typing ? &last : NULL));
	}
	if (opened)
		screen_close();
	free_session(&session);
	return opened;
}
