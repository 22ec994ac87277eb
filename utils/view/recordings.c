#include "utils/view/recordings.h"

#include <sys/param.h>

#include "utils/base/units.h"

static uint64_t start_of(const struct trace *trace, const struct recording *recording)
{
	return recording->realtime - trace->realtime;
}

static uint64_t duration_of(const struct recording *recording)
{
	return recording_nanoseconds(recording, recording->end - recording->start);
}

uint64_t recordings_duration(const struct trace *trace)
{
	uint64_t end = 0;

	array_for_each(recording, &trace->recordings)
		end = MAX(end, start_of(trace, *recording) + duration_of(*recording));
	return end;
}

void recordings_print(struct output *out, const struct trace *trace)
{
	if (trace->recordings.count < 2)
		return;
	output_string(out, "\nrecordings\n");
	array_for_each(each, &trace->recordings) {
		const struct recording *recording = *each;

		format_text(out, "  ", recording->directory, "");
		format_text(out, "  on ", recording->host, "");
		output_format(out, "  from %s", units_time(start_of(trace, recording)).text);
		if (recording->end)
			output_format(out, ", for %s", units_time(duration_of(recording)).text);
		output_string(out, "\n");
	}
}

void recordings_json(struct json *json, const struct trace *trace)
{
	json_open(json, JSON_LINE "recordings", '[');
	array_for_each(each, &trace->recordings) {
		const struct recording *recording = *each;

		json_open(json, JSON_ROW, '{');
		json_string(json, "path", recording->directory);
		json_string(json, "host", recording->host);
		json_number(json, "start_ns", start_of(trace, recording));
		json_number_if(json, "duration_ns", recording->end, duration_of(recording));
		json_close(json);
	}
	json_close(json);
}
