/*
 * speedscope's JSON: an evented profile for each track. A profile's events must be together, so a
 * lane's wait in a spool until their thread ends. So do the frames, which come last.
 */
#include <inttypes.h>

#include "utils/export/spool.h"
#include "utils/export/timeline.h"

#define MAX_EVENT_TEXT 96

struct profile {
	char *name; /* as JSON */
	bool has_events;
	uint64_t start;
	uint64_t end;
	struct spool_stream events; /* of a lane */
};

struct speedscope {
	struct output *out;
	const struct trace *trace;
	struct spool spool;

	ARRAY(struct profile) profiles; /* the thread's, then those of its lanes */
	uint32_t first_track;		/* the number of the thread's */

	uint64_t *numbers; /* by frame of the timeline: 1 + its number here, or 0 */
	uint64_t frame_count;
	struct spool_stream frames;
};

static void open_profile(struct output *out, bool is_first)
{
	output_format(out, "%s\n{\"type\":\"evented\",\"unit\":\"nanoseconds\",\"events\":[",
		      is_first ? "" : ",");
}

static void end_thread(struct speedscope *speedscope)
{
	array_for_each(profile, &speedscope->profiles) {
		if (profile != speedscope->profiles.items)
			open_profile(speedscope->out, false);
		spool_drain(&speedscope->spool, &profile->events, speedscope->out);
		output_format(speedscope->out,
			      "],\n\"name\":%s,\"startValue\":%" PRIu64 ",\"endValue\":%" PRIu64
			      "}",
			      profile->name, profile->start, profile->end);
		free(profile->name);
	}
	speedscope->profiles.count = 0;
}

static void begin_track(void *context, const struct timeline_track *track)
{
	struct speedscope *speedscope = context;
	char *name = memory_format("%s (thread %s of process %s: %s)", track->name,
				   actor_label(&track->task->of_thread).text,
				   actor_label(&track->task->of_process).text, track->process_name);

	if (!track->lane) {
		end_thread(speedscope);
		open_profile(speedscope->out, !track->number);
		speedscope->first_track = track->number;
	}
	array_add(&speedscope->profiles)->name = text_escape(name, TEXT_JSON);
	free(name);
}

/* Returns its number. */
static uint64_t add_frame(struct speedscope *speedscope, struct timeline_frame frame)
{
	char *name = text_escape(frame.name, TEXT_JSON), *file = text_escape(frame.file, TEXT_JSON);
	const char *comma = speedscope->frame_count ? "," : "";
	char *text = *frame.file ? memory_format("%s\n{\"name\":%s,\"file\":%s,\"line\":%u}", comma,
						 name, file, frame.line)
				 : memory_format("%s\n{\"name\":%s}", comma, name);

	spool_add(&speedscope->spool, &speedscope->frames, text, strlen(text));
	free(text);
	free(file);
	free(name);
	return speedscope->frame_count++;
}

static void put_event(struct speedscope *speedscope, const struct timeline_track *track,
		      uint64_t time, uint64_t frame, bool is_exit)
{
	struct profile *profile =
		&speedscope->profiles.items[track->number - speedscope->first_track];
	char text[MAX_EVENT_TEXT], *at = text;

	if (profile->has_events)
		*at++ = ',';
	else
		profile->start = time;
	profile->has_events = true;
	profile->end = time;
	at = stpcpy(at, is_exit ? "\n{\"type\":\"C\",\"frame\":" : "\n{\"type\":\"O\",\"frame\":");
	at = stpcpy(output_put_number(at, frame), ",\"at\":");
	at = stpcpy(output_put_number(at, time), "}");
	if (track->lane)
		spool_add(&speedscope->spool, &profile->events, text, (size_t)(at - text));
	else
		output_bytes(speedscope->out, text, (size_t)(at - text));
}

static void write_edge(void *context, const struct timeline_track *track, uint64_t time,
		       uint32_t index, uint32_t flags)
{
	struct speedscope *speedscope = context;
	uint64_t *number = &speedscope->numbers[index];

	if (!*number)
		*number = 1 + add_frame(speedscope, timeline_frame(speedscope->trace, index));
	put_event(speedscope, track, time, *number - 1, flags & WALK_EXIT);
}

/* The format has no marks, so one is a frame that takes no time. */
static void write_mark(void *context, const struct timeline_track *track, uint64_t time,
		       const char *text)
{
	char *name = memory_format("mark: %s", text);
	uint64_t frame = add_frame(context, (struct timeline_frame){ .name = name, .file = "" });

	put_event(context, track, time, frame, false);
	put_event(context, track, time, frame, true);
	free(name);
}

static void write_speedscope(struct export_job *job)
{
	static const struct timeline_writer writer = { .begin_track = begin_track,
						       .edge = write_edge,
						       .mark = write_mark };
	struct speedscope speedscope = {
		.out = job->out,
		.trace = job->trace,
		.spool = { .error = &job->error },
		.numbers = memory_zeroed(timeline_frame_count(job->trace), sizeof(uint64_t)),
	};

	output_string(job->out,
		      "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
		      "\"exporter\":\"xtrace\",\"name\":");
	output_escaped(job->out, job->trace->command, TEXT_JSON);
	output_string(job->out, ",\"profiles\":[");
	timeline_write(job, &writer, &speedscope);
	end_thread(&speedscope);
	output_string(job->out, "],\n\"shared\":{\"frames\":[");
	spool_drain(&speedscope.spool, &speedscope.frames, job->out);
	output_string(job->out, "]}}\n");
	spool_close(&speedscope.spool);
	free(speedscope.profiles.items);
	free(speedscope.numbers);
}

const struct export_format speedscope_format = {
	.shape = EXPORT_TIMELINE,
	.file_names = "*.speedscope?(.json)",
	.write_timeline = write_speedscope,
	.viewer = "speedscope",
	.most_bytes = 256000000,
};
