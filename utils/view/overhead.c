#include "utils/view/overhead.h"

#include <math.h>

/* In nanoseconds. */
struct overhead {
	double python;
	double builtin;
	double native;
	double sync;
	bool is_timed;
};

/* At the mean pace of the trace's events. */
static double price_of(const struct trace *trace, enum cost cost)
{
	const struct pace_sums *sums = &trace->recording->pace_sums;
	double events = fmax(sums->events, 1);
	struct pace pace = { (uint16_t)lround(sums->work / events),
			     (uint16_t)lround(sums->clock / events) };
	uint64_t scaled = recording_nanoseconds(
		trace->recording, cost_at(cost, trace->recording->weights[cost], pace));

	return (double)scaled / (PACE_STEPS * WEIGHT_UNIT);
}

static struct overhead overhead_of(const struct trace *trace)
{
	const struct tracer_costs *costs = &trace->recording->costs;

	if (trace->has_weights)
		return (struct overhead){ price_of(trace, COST_CALL), price_of(trace, COST_BUILTIN),
					  price_of(trace, COST_NATIVE), price_of(trace, COST_SYNC),
					  trace->weights_are_timed };
	return (struct overhead){ (double)costs->python / 1000, (double)costs->native / 1000,
				  (double)costs->native / 1000, (double)costs->sync / 1000,
				  costs->are_timed };
}

void overhead_print(struct output *out, const struct trace *trace, const struct times *times)
{
	struct overhead overhead = overhead_of(trace);
	const char *untimed = trace->has_weights ? "typically " : "at least ";

	if (!trace->has_weights && !(trace->cores && trace->recording->costs.python))
		return;
	output_format(out, "overhead     %s%.0f ns a Python call, ",
		      overhead.is_timed ? "" : untimed, overhead.python);
	if (trace->has_weights)
		output_format(out, "%.0f ns a builtin, ", overhead.builtin);
	output_format(out, "%.0f ns a native call", overhead.native);
	if (trace->cores)
		output_format(out, ", %.0f ns a lock or wait event", overhead.sync);
	if (trace->has_weights)
		output_format(out, "\n             %s of the time in calls",
			      times_cost(times).text);
	output_string(out, "\n");
}

void overhead_json(struct json *json, const struct trace *trace)
{
	struct overhead overhead = overhead_of(trace);

	json_format(json, "python_call_ns", "%g", overhead.python);
	json_format(json, "builtin_call_ns", "%g", overhead.builtin);
	json_format(json, "native_call_ns", "%g", overhead.native);
	json_format(json, "sync_ns", "%g", overhead.sync);
	json_bool(json, "costs_are_timed", overhead.is_timed);
}
