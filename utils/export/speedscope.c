/*
 * speedscope's JSON: an evented profile for each track. A profile's events must be together, so
 * those of lanes wait in a sorter until their thread ends. The frames, which come last, wait in a
 * spool.
 */
#include <inttypes.h>

#include "utils/export/sorter.h"
#include "utils/export/timeline.h"

#define MAX_EVENT_TEXT 96

/*
 * In the sorter, an item's key tells its track. A track's first item holds the index of its lane.
 * Each later one holds a frame, and a time that has this bit for an exit.
 */
#define EXIT_BIT (UINT64_C(1) << 63)

struct speedscope {
	struct output *out;
	const struct trace *trace;

	/* The profile that is being written. */
	struct timeline_track
		track; /* a lane's has the lane's name, and the rest of its thread's */
	uint32_t key;  /* its number, less that of its thread */
	bool has_events;
	uint64_t start;
	uint64_t end;

	struct sorter lane_events;

	uint32_t *numbers; /* by frame of the timeline: 1 + its number here, or 0 */
	uint32_t frame_count;
	struct spool frames;
};

static void open_profile(struct speedscope *speedscope, uint32_t key)
{
	output_format(speedscope->out,
		      "%s\n{\"type\":\"evented\",\"unit\":\"nanoseconds\",\"events\":[",
		      key || speedscope->track.number ? "," : "");
	speedscope->key = key;
	speedscope->has_events = false;
	speedscope->start = speedscope->end = 0;
}

static void close_profile(struct speedscope *speedscope)
{
	const struct timeline_track *track = &speedscope->track;
	char *name =
		memory_format("%s (thread %s of process %s: %s)", track->name,
			      actor_label(&track->thread->of_thread).text,
			      actor_label(&track->thread->of_process).text, track->process_name);

	output_string(speedscope->out, "],\n\"name\":");
	output_escaped(speedscope->out, name, TEXT_JSON);
	output_format(speedscope->out, ",\"startValue\":%" PRIu64 ",\"endValue\":%" PRIu64 "}",
		      speedscope->start, speedscope->end);
	free(name);
}

static void write_event(struct speedscope *speedscope, uint64_t time, uint32_t frame, bool is_exit)
{
	char text[MAX_EVENT_TEXT], *at = text;

	if (speedscope->has_events)
		*at++ = ',';
	else
		speedscope->start = time;
	speedscope->has_events = true;
	speedscope->end = time;
	at = stpcpy(at, is_exit ? "\n{\"type\":\"C\",\"frame\":" : "\n{\"type\":\"O\",\"frame\":");
	at = stpcpy(output_put_number(at, frame), ",\"at\":");
	at = stpcpy(output_put_number(at, time), "}");
	output_bytes(speedscope->out, text, (size_t)(at - text));
}

static void write_lane_item(void *context, const struct sorter_item *item)
{
	struct speedscope *speedscope = context;

	if (item->key == speedscope->key) {
		write_event(speedscope, item->large & ~EXIT_BIT, item->small,
			    item->large & EXIT_BIT);
		return;
	}
	close_profile(speedscope);
	speedscope->track.name = speedscope->trace->lanes.items[item->small].name;
	open_profile(speedscope, item->key);
}

static void end_thread(struct speedscope *speedscope)
{
	if (!speedscope->track.thread)
		return;
	sorter_drain(&speedscope->lane_events, write_lane_item, speedscope);
	close_profile(speedscope);
}

static void put_aside(struct speedscope *speedscope, const struct timeline_track *track,
		      uint32_t small, uint64_t large)
{
	sorter_add(&speedscope->lane_events,
		   (struct sorter_item){ track->number - speedscope->track.number, small, large });
}

static void begin_track(void *context, const struct timeline_track *track)
{
	struct speedscope *speedscope = context;

	if (track->lane) {
		put_aside(speedscope, track,
			  (uint32_t)(track->lane - speedscope->trace->lanes.items), 0);
		return;
	}
	end_thread(speedscope);
	speedscope->track = *track;
	open_profile(speedscope, 0);
}

/* Returns its number. */
static uint32_t add_frame(struct speedscope *speedscope, struct timeline_frame frame)
{
	char *name = text_escape(frame.name, TEXT_JSON), *file = text_escape(frame.file, TEXT_JSON);
	const char *comma = speedscope->frame_count ? "," : "";
	char *text = *frame.file ? memory_format("%s\n{\"name\":%s,\"file\":%s,\"line\":%u}", comma,
						 name, file, frame.line)
				 : memory_format("%s\n{\"name\":%s}", comma, name);

	spool_add(&speedscope->frames, text, strlen(text));
	free(text);
	free(file);
	free(name);
	return speedscope->frame_count++;
}

static void put_event(struct speedscope *speedscope, const struct timeline_track *track,
		      uint64_t time, uint32_t frame, bool is_exit)
{
	if (track->lane)
		put_aside(speedscope, track, frame, (time & ~EXIT_BIT) | (is_exit ? EXIT_BIT : 0));
	else
		write_event(speedscope, time, frame, is_exit);
}

static void write_edge(void *context, const struct timeline_track *track, uint64_t time,
		       uint32_t index, uint32_t flags)
{
	struct speedscope *speedscope = context;
	uint32_t *number = &speedscope->numbers[index];

	if (!*number)
		*number = 1 + add_frame(speedscope, timeline_frame(speedscope->trace, index));
	put_event(speedscope, track, time, *number - 1, flags & WALK_EXIT);
}

/* The format has no marks, so one is a frame that takes no time. */
static void write_mark(void *context, const struct timeline_track *track, uint64_t time,
		       const char *text)
{
	char *name = memory_format("mark: %s", text);
	uint32_t frame = add_frame(context, (struct timeline_frame){ .name = name, .file = "" });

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
		.lane_events.spool.error = &job->error,
		.frames.error = &job->error,
		.numbers = memory_zeroed(timeline_frame_count(job->trace), sizeof(uint32_t)),
	};

	output_string(job->out,
		      "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
		      "\"exporter\":\"xtrace\",\"name\":");
	output_escaped(job->out, job->trace->command, TEXT_JSON);
	output_string(job->out, ",\"profiles\":[");
	timeline_write(job, &writer, &speedscope);
	end_thread(&speedscope);
	output_string(job->out, "],\n\"shared\":{\"frames\":[");
	spool_write_all(&speedscope.frames, job->out);
	output_string(job->out, "]}}\n");
	spool_clear(&speedscope.frames);
	free(speedscope.numbers);
}

const struct export_format speedscope_format = {
	.shape = EXPORT_TIMELINE,
	.file_names = "*.speedscope?(.json)",
	.write_timeline = write_speedscope,
	.viewer = "speedscope",
	.most_bytes = 256000000,
};
