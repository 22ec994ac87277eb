/*
 * speedscope's JSON: an evented profile for each track. A profile's events must be together, so
 * those of lanes wait in a sorter until their thread ends. The frames, which come last, wait in a
 * spool.
 */
#include "utils/base/json.h"
#include "utils/export/sorter.h"
#include "utils/export/timeline.h"

/*
 * In the sorter, an item's key tells its track. A track's first item holds the index of its lane.
 * Each later one holds a frame, and a time that has this bit for an exit.
 */
#define EXIT_BIT (UINT64_C(1) << 63)

struct speedscope {
	struct json json;
	const struct trace *trace;

	/* The profile that is being written. */
	struct timeline_track
		track; /* a lane's has the lane's name, and the rest of its thread's */
	uint32_t key;  /* its number, less that of its thread */
	uint64_t start;
	uint64_t end;

	struct sorter lane_events;

	uint32_t *numbers; /* by frame of the timeline: 1 + its number here, or 0 */
	uint32_t tracer;   /* the same for a stretch of the tracer's */
	uint32_t frame_count;
	struct json frames; /* the items of their array, written to the spool */
};

static void open_profile(struct speedscope *speedscope, uint32_t key)
{
	json_open(&speedscope->json, "\n", '{');
	json_word(&speedscope->json, "type", "evented");
	json_word(&speedscope->json, "unit", "nanoseconds");
	json_open(&speedscope->json, "events", '[');
	speedscope->key = key;
	speedscope->start = speedscope->end = 0;
}

static void close_profile(struct speedscope *speedscope)
{
	const struct timeline_track *track = &speedscope->track;
	AUTO_FREE char *process = actor_title(&track->thread->of_process);
	AUTO_FREE char *name =
		memory_format("%s (thread %s of process %s: %s%s)", track->name,
			      actor_label(&track->thread->of_thread).text, process,
			      track->process_name, track->is_estimated ? TIMELINE_ESTIMATED : "");

	json_close(&speedscope->json);
	json_string(&speedscope->json, "\nname", name);
	json_number(&speedscope->json, "startValue", speedscope->start);
	json_number(&speedscope->json, "endValue", speedscope->end);
	json_close(&speedscope->json);
}

static void write_event(struct speedscope *speedscope, uint64_t time, uint32_t frame, bool is_exit)
{
	bool is_first = !speedscope->json.needs_comma;

	/* With a writer of the event's own, the compiler knows all the punctuation in advance. */
	struct json json = { speedscope->json.out, .is_compact = true, .needs_comma = !is_first };

	if (is_first)
		speedscope->start = time;
	speedscope->end = time;
	speedscope->json.needs_comma = true;
	json_open(&json, "\n", '{');
	json_word(&json, "type", is_exit ? "C" : "O");
	json_number(&json, "frame", frame);
	json_number(&json, "at", time);
	json_close(&json);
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
	json_open(&speedscope->frames, "\n", '{');
	json_string(&speedscope->frames, "name", frame.name);
	if (*frame.file) {
		json_string(&speedscope->frames, "file", frame.file);
		json_number(&speedscope->frames, "line", frame.line);
	}
	json_close(&speedscope->frames);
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
	AUTO_FREE char *name = memory_format("mark: %s", text);
	uint32_t frame = add_frame(context, (struct timeline_frame){ .name = name, .file = "" });

	put_event(context, track, time, frame, false);
	put_event(context, track, time, frame, true);
}

static void write_stretch(void *context, const struct timeline_track *track, uint64_t start,
			  uint64_t end)
{
	static const struct timeline_frame frame = { .name = TIMES_TRACER_NAME, .file = "" };
	struct speedscope *speedscope = context;

	if (!speedscope->tracer)
		speedscope->tracer = 1 + add_frame(speedscope, frame);
	put_event(speedscope, track, start, speedscope->tracer - 1, false);
	put_event(speedscope, track, end, speedscope->tracer - 1, true);
}

static void add_to_spool(void *spool, const void *bytes, size_t size)
{
	spool_add(spool, bytes, size);
}

static void write_speedscope(struct export_job *job)
{
	static const struct timeline_writer writer = { .begin_track = begin_track,
						       .edge = write_edge,
						       .mark = write_mark,
						       .stretch = write_stretch };
	AUTO(spool_clear) struct spool spool = { .error = &job->error };
	struct output spooled = { .divert = add_to_spool, .context = &spool };
	struct speedscope speedscope = {
		.json = { job->out, .is_compact = true },
		.trace = job->trace,
		.lane_events.spool.error = &job->error,
		.frames = { &spooled, .is_compact = true },
		.numbers = memory_zeroed(timeline_frame_count(job->trace), sizeof(uint32_t)),
	};
	struct json *json = &speedscope.json;

	json_open(json, "", '{');
	json_word(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_word(json, "exporter", "xtrace");
	json_string(json, "name", job->trace->command);
	times_json_clock(json, &job->times);
	json_open(json, "profiles", '[');
	timeline_write(job, &writer, &speedscope);
	end_thread(&speedscope);
	json_close(json);
	json_open(json, "\nshared", '{');
	json_open(json, "frames", '[');
	output_flush(&spooled);
	spool_write_all(&spool, job->out);
	json_finish(json);
	free(speedscope.numbers);
}

const struct export_format speedscope_format = {
	.shape = EXPORT_TIMELINE,
	.file_names = "*.speedscope?(.json)",
	.write_timeline = write_speedscope,
	.viewer = "speedscope",
	.most_bytes = 256000000,
};
