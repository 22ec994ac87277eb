#include "utils/view/whatif.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "utils/base/units.h"
#include "utils/view/terminal.h"

#define CHART_ROWS 10
#define CHART_COLUMNS 60
#define CHART_CURVES 5

static const char *const curve_colours[CHART_CURVES] = { "\033[32m", "\033[36m", "\033[33m",
							 "\033[35m", "\033[34m" };

/* So that a tiny loss is not shown as -0.0. */
static double tidy(double gain)
{
	return fabs(gain) < 0.05 ? 0 : gain;
}

static void print_json_outcome(struct output *out, const char *key, struct whatif_outcome outcome,
			       bool is_region)
{
	output_format(out, ", \"%s_ns\": %" PRIu64, key, outcome.time);
	if (is_region)
		output_format(out, ", \"%s_per_second\": %.6g", key, outcome.per_second);
}

static void print_json_ranking(struct output *out, const struct trace *trace,
			       const struct whatif *whatif)
{
	output_string(out, ",\n \"functions\": [");
	array_for_each(ranked, &whatif->ranking) {
		format_json_function(out, ranked == whatif->ranking.items ? "\n  {" : ",\n  {",
				     trace, ranked->function);
		output_format(out,
			      ", \"cpu_ns\": %" PRIu64
			      ", \"speedup_percent\": %u, \"gain_percent\": %.3f, \"curve\": [",
			      ranked->cpu, whatif_points[WHATIF_RANKED],
			      ranked->gains[WHATIF_RANKED]);
		for (size_t i = 0; i < WHATIF_POINTS; i++)
			output_format(out, "%s{\"speedup_percent\": %u, \"gain_percent\": %.3f}",
				      i ? ", " : "", whatif_points[i], ranked->gains[i]);
		output_string(out, "]}");
	}
	output_string(out, "]");
}

static void print_json(struct output *out, const struct trace *trace,
		       const struct whatif_question *question, const struct whatif *whatif)
{
	format_json_opening(out, trace);
	format_json_string(out, ",\n ", "region", question->region);
	if (question->region)
		output_format(out, ", \"count\": %" PRIu64, whatif->region_count);
	output_format(out, ", \"cores\": %g, \"tracer_ns\": %" PRIu64, whatif->cores / 1000.0,
		      whatif->tracer);
	print_json_outcome(out, "measured", whatif->measured, question->region);
	print_json_outcome(out, "baseline", whatif->baseline, question->region);
	print_json_outcome(out, "predicted", whatif->predicted, question->region);
	output_format(out, ", \"gain_percent\": %.4f,\n \"speedups\": [",
		      whatif_gain(whatif->baseline, whatif->predicted));
	array_for_each(speedup, &question->speedups) {
		format_json_string(out, speedup == question->speedups.items ? "{" : ", {", "name",
				   speedup->pattern);
		output_format(out, ", \"percent\": %g}", speedup->percent);
	}
	output_string(out, "],\n \"warnings\": [");
	array_for_each(doubt, &whatif->doubts) {
		output_string(out, doubt == whatif->doubts.items ? "" : ", ");
		output_escaped(out, *doubt, TEXT_JSON);
	}
	output_string(out, "]");
	if (whatif_ranks(question))
		print_json_ranking(out, trace, whatif);
	output_string(out, "}\n");
}

static void print_outcome(struct output *out, const char *name, struct whatif_outcome outcome,
			  bool is_region)
{
	output_format(out, "%-10s%*s", name, UNITS_TIME_WIDTH, units_time(outcome.time).text);
	if (is_region)
		output_format(out, " %12.2f/s", outcome.per_second);
}

static void print_prediction(struct output *out, const struct whatif_question *question,
			     const struct whatif *whatif)
{
	print_outcome(out, "predicted", whatif->predicted, question->region);
	array_for_each(speedup, &question->speedups) {
		output_string(out, speedup == question->speedups.items ? "  with " : ", ");
		output_escaped(out, speedup->pattern, TEXT_TERMINAL);
		output_format(out, " taking %g%% less", speedup->percent);
	}
	if (question->cores)
		output_format(out, "%son %g core%s", question->speedups.count ? ", " : "  ",
			      question->cores / 1000.0, question->cores == 1000 ? "" : "s");
	output_format(out, "\n%s%-10s%*.1f%%", terminal_colour(out, COLOUR_BOLD), "gain",
		      UNITS_TIME_WIDTH - 1, tidy(whatif_gain(whatif->baseline, whatif->predicted)));
	if (question->region)
		output_format(
			out, " %+13.1f%%",
			tidy(100 *
			     (whatif->predicted.per_second / whatif->baseline.per_second - 1)));
	output_format(out, "%s\n", terminal_colour(out, COLOUR_RESET));
}

static void print_table(struct output *out, const struct trace *trace, const struct whatif *whatif)
{
	output_format(out, "\n%s    GAIN, WITH ITS TIME CUT BY\n  ",
		      terminal_colour(out, COLOUR_BOLD));
	for (size_t i = 0; i < WHATIF_POINTS; i++)
		output_format(out, "%6u%%", whatif_points[i]);
	output_format(out, " %*s  FUNCTION%s\n", UNITS_TIME_WIDTH, "CPU",
		      terminal_colour(out, COLOUR_RESET));
	array_for_each(ranked, &whatif->ranking) {
		size_t row = (size_t)(ranked - whatif->ranking.items);

		if (row < CHART_CURVES)
			output_format(out, "%s%c%s ", terminal_colour(out, curve_colours[row]),
				      (char)('A' + row), terminal_colour(out, COLOUR_RESET));
		else
			output_string(out, "  ");
		for (size_t i = 0; i < WHATIF_POINTS; i++)
			output_format(out, "%6.1f%%", tidy(ranked->gains[i]));
		output_format(out, " %*s  ", UNITS_TIME_WIDTH, units_time(ranked->cpu).text);
		format_name(out, &trace->functions.items[ranked->function]);
		output_string(out, "\n");
	}
}

static double gain_at(const struct ranked *ranked, double percent)
{
	double from = 0, gain = 0;
	size_t i = 0;

	for (; i + 1 < WHATIF_POINTS && whatif_points[i] < percent; i++) {
		from = whatif_points[i];
		gain = ranked->gains[i];
	}
	return gain + (ranked->gains[i] - gain) * (percent - from) / (whatif_points[i] - from);
}

/* Each column belongs to the curves by turns, so that those that coincide are all seen. */
static void print_chart(struct output *out, const struct whatif *whatif)
{
	size_t curves = MIN(whatif->ranking.count, CHART_CURVES);
	double top = 10;

	for (size_t i = 0; i < curves; i++)
		for (size_t point = 0; point < WHATIF_POINTS; point++)
			top = fmax(top, 10 * ceil(whatif->ranking.items[i].gains[point] / 10));
	output_string(out, "\n gain\n");
	for (int row = CHART_ROWS; row >= 0; row--) {
		output_format(out, "%4.0f%% |", top * row / CHART_ROWS);
		for (size_t column = 1, blanks = 0; column <= CHART_COLUMNS; column++, blanks++) {
			for (size_t turn = 0; turn < curves; turn++) {
				size_t i = (column + turn) % curves;
				double gain = gain_at(&whatif->ranking.items[i],
						      100.0 * (double)column / CHART_COLUMNS);

				if (lround(fmax(gain, 0) * CHART_ROWS / top) != row)
					continue;
				output_format(out, "%*s%s%c%s", (int)blanks, "",
					      terminal_colour(out, curve_colours[i]),
					      (char)('A' + i), terminal_colour(out, COLOUR_RESET));
				blanks = SIZE_MAX;
				break;
			}
		}
		output_string(out, "\n");
	}
	output_string(out, "      +");
	for (size_t column = 1; column <= CHART_COLUMNS; column++)
		output_string(out, column % (CHART_COLUMNS / 4) ? "-" : "+");
	output_string(out, "\n       ");
	for (int quarter = 1; quarter <= 4; quarter++)
		output_format(out, "%*d%%", CHART_COLUMNS / 4 - 1, 25 * quarter);
	output_string(out, " speed-up\n");
}

static void print_text(struct output *out, const struct trace *trace,
		       const struct whatif_question *question, const struct whatif *whatif)
{
	if (question->region) {
		output_escaped(out, question->region, TEXT_TERMINAL);
		output_format(out, ", %" PRIu64 " time%s\n%s%*s %14s%s\n", whatif->region_count,
			      whatif->region_count == 1 ? "" : "s",
			      terminal_colour(out, COLOUR_BOLD), 10 + UNITS_TIME_WIDTH, "LATENCY",
			      "THROUGHPUT", terminal_colour(out, COLOUR_RESET));
	}
	print_outcome(out, "measured", whatif->measured, question->region);
	output_string(out, "\n");
	print_outcome(out, "baseline", whatif->baseline, question->region);
	output_format(out, "  without the tracer, on %g core%s\n", trace->cores / 1000.0,
		      trace->cores == 1000 ? "" : "s");
	if (!whatif_ranks(question)) {
		print_prediction(out, question, whatif);
	} else if (whatif->ranking.count) {
		print_table(out, trace, whatif);
		print_chart(out, whatif);
	} else {
		output_string(out, "\nThere are no functions to rank.\n");
	}
	array_for_each(doubt, &whatif->doubts) {
		output_string(out, doubt == whatif->doubts.items ? "\nwarning: " : "warning: ");
		output_escaped(out, *doubt, TEXT_TERMINAL);
		output_string(out, "\n");
	}
}

void whatif_print(struct output *out, const struct trace *trace,
		  const struct whatif_question *question, const struct whatif *whatif,
		  enum view_format format)
{
	if (format == VIEW_JSON)
		print_json(out, trace, question, whatif);
	else
		print_text(out, trace, question, whatif);
}
