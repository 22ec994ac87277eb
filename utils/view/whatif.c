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

static void print_json_point(struct json *json, const struct ranked *ranked, size_t point)
{
	json_number(json, "speedup_percent", whatif_points[point]);
	json_format(json, "gain_percent", "%.3f", ranked->gains[point]);
}

static void add_columns(struct table *table, const struct trace *trace, const struct ranked *ranked,
			size_t row)
{
	struct json *json = table_json(table);
	char letter[] = { (char)(row < CHART_CURVES ? 'A' + row : ' '), '\0' }, heading[16];

	if (json)
		format_json_function(json, trace, ranked->function);
	table_add(table, NULL, "    Gain, with its time cut by\n ", COLUMN_TEXT, .shown = letter,
		  .width = 1, .colour = row < CHART_CURVES ? curve_colours[row] : NULL);
	for (size_t i = 0; i < WHATIF_POINTS; i++) {
		snprintf(heading, sizeof(heading), "%u%%", whatif_points[i]);
		table_add(table, NULL, heading, COLUMN_PERCENT, .percent = tidy(ranked->gains[i]),
			  .width = 7, .after = i + 1 < WHATIF_POINTS ? "" : NULL);
	}
	table_add(table, "cpu_ns", "CPU", COLUMN_SHORT_TIME, ranked->cpu);
	if (table_open_cell(table, "Function"))
		format_name(table->out, &trace->functions.items[ranked->function]);
	if (!json)
		return;
	print_json_point(json, ranked, WHATIF_RANKED);
	json_open(json, "curve", '[');
	for (size_t i = 0; i < WHATIF_POINTS; i++) {
		json_open(json, "", '{');
		print_json_point(json, ranked, i);
		json_close(json);
	}
	json_close(json);
}

static void print_ranking(struct table *table, const struct trace *trace,
			  const struct whatif *whatif)
{
	table_for_each(i, table, JSON_LINE "functions", whatif->ranking.count)
		add_columns(table, trace, &whatif->ranking.items[i], i);
}

static void print_json_outcome(struct json *json, const char *name, struct whatif_outcome outcome,
			       bool is_region)
{
	char key[32];

	snprintf(key, sizeof(key), "%s_ns", name);
	json_number(json, key, outcome.time);
	snprintf(key, sizeof(key), "%s_per_second", name);
	if (is_region)
		json_format(json, key, "%.6g", outcome.per_second);
}

static void print_json(struct table *table, const struct trace *trace,
		       const struct whatif_question *question, const struct whatif *whatif)
{
	struct json *json = &table->json;

	format_json_opening(json, trace);
	json_string(json, JSON_LINE "region", question->region);
	if (question->region)
		json_number(json, "count", whatif->region_count);
	json_format(json, "cores", "%g", whatif->cores / 1000.0);
	json_number(json, "tracer_ns", whatif->tracer);
	print_json_outcome(json, "measured", whatif->measured, question->region);
	print_json_outcome(json, "baseline", whatif->baseline, question->region);
	print_json_outcome(json, "predicted", whatif->predicted, question->region);
	json_format(json, "gain_percent", "%.4f", whatif_gain(whatif->baseline, whatif->predicted));
	json_open(json, JSON_LINE "speedups", '[');
	array_for_each(speedup, &question->speedups) {
		json_open(json, "", '{');
		json_string(json, "name", speedup->pattern);
		json_format(json, "percent", "%g", speedup->percent);
		json_close(json);
	}
	json_close(json);
	json_strings(json, JSON_LINE "warnings", (const char **)whatif->doubts.items,
		     whatif->doubts.count);
	if (whatif_ranks(question))
		print_ranking(table, trace, whatif);
	json_finish(json);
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
		format_text(out, speedup == question->speedups.items ? "  with " : ", ",
			    speedup->pattern, "");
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

static void print_text(struct table *table, const struct trace *trace,
		       const struct whatif_question *question, const struct whatif *whatif)
{
	struct output *out = table->out;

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
		output_string(out, "\n");
		print_ranking(table, trace, whatif);
		print_chart(out, whatif);
	} else {
		output_string(out, "\nThere are no functions to rank.\n");
	}
	output_string(out, whatif->doubts.count ? "\n" : "");
	array_for_each(doubt, &whatif->doubts)
		format_text(out, "warning: ", *doubt, "\n");
}

void whatif_print(struct output *out, const struct trace *trace,
		  const struct whatif_question *question, const struct whatif *whatif,
		  enum view_format format)
{
	struct table table = table_new(out, format);

	if (format == VIEW_JSON)
		print_json(&table, trace, question, whatif);
	else
		print_text(&table, trace, question, whatif);
}
