/*
 * The Firefox Profiler's processed format, which its page upgrades from any earlier version.
 *
 * The format has samples, not calls. So each entry and exit begins a sample, whose weight is the
 * time until the next. A track is a thread there, and its tables go column by column. Events wait
 * in a sorter until their thread ends, and each column waits in a spool until its track ends.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "utils/base/json.h"
#include "utils/export/sorter.h"
#include "utils/export/timeline.h"

/* The first in which threads share their stacks, and the Gecko format of the same time. */
#define PROCESSED_VERSION 60
#define GECKO_VERSION 32

#define NONE UINT32_MAX
#define MAX_GAPS 100

/* In the sorter, an item's key tells its track. `large` has its kind above its time. */
#define KIND_SHIFT 62
#define TIME_MASK ((UINT64_C(1) << KIND_SHIFT) - 1)

enum item_kind {
	ITEM_LANE,  /* begins a track; `small` is the index of its lane */
	ITEM_ENTRY, /* `small` is a frame */
	ITEM_EXIT,
	ITEM_MARK, /* `small` is a string */
};

/* The first is for what no other names. The page takes the first grey one for that too. */
static const struct category {
	const char *name;
	const char *colour;
} categories[] = {
	{ "other", "grey" },
	{ "python", "blue" },
	{ "builtin", "green" },
	{ "native", "orange" },
	{ "region", "purple" },
	{ "gc", "red" },
	{ "await", "yellow" },
	{ "task", "lightblue" },
	{ "greenlet", "lightblue" },
	{ "suspended", "transparent" },
	{ TIMELINE_WAIT_CATEGORY, "transparent" },
	{ TIMES_TRACER_KIND, "grey" },
	{ "r", "blue" },
};

#define PYTHON_CATEGORY 1

/* The items of an array, put aside until the array's turn. */
struct column {
	struct spool spool;
	struct output out;
	struct json json;
	uint32_t length;
};

enum {
	SAMPLE_STACK,
	SAMPLE_TIME,
	SAMPLE_WEIGHT,
	MARKER_TIME,
	MARKER_DATA,
	STACK_PREFIX,
	STACK_FRAME,
	FUNC_NAME,
	FUNC_IS_PYTHON,
	FUNC_SOURCE,
	FUNC_LINE,
	FRAME_FUNCTION,
	FRAME_CATEGORY,
	SOURCE_NAME,
	STRINGS,
	COLUMNS
};

struct stack_key {
	uint32_t prefix;
	uint32_t frame;
};

struct firefox {
	struct json json;
	const struct trace *trace;
	struct sorter items;
	struct column columns[COLUMNS];

	struct timeline_track thread; /* the own track of the thread in hand */
	struct timeline_track track;  /* that which is being written */
	uint32_t stack;		      /* of its latest sample, or NONE */
	uint64_t time;

	/* Each is 1 + the number of a frame, or 0. A function has one frame, with its own number.
	 */
	uint32_t *frames; /* by frame of the timeline */
	uint32_t wait_frames[WAIT_REASONS];
	uint32_t tracer_frame;

	struct intern stacks; /* of struct stack_key */
	struct intern files;
	struct intern main_threads; /* the pids that have one */
};

static void add_to_spool(void *spool, const void *bytes, size_t size)
{
	spool_add(spool, bytes, size);
}

/* The writer for one more item. */
static struct json *cell(struct firefox *firefox, unsigned column)
{
	firefox->columns[column].length++;
	return &firefox->columns[column].json;
}

/* Leaves the column empty, and returns how long it was. */
static uint32_t put_column(struct firefox *firefox, const char *key, unsigned index)
{
	struct column *column = &firefox->columns[index];
	uint32_t length = column->length;

	json_open(&firefox->json, key, '[');
	output_flush(&column->out);
	spool_write_all(&column->spool, firefox->json.out);
	json_close(&firefox->json);
	spool_clear(&column->spool);
	column->json.needs_comma = false;
	column->length = 0;
	return length;
}

/* A column that has the same JSON in every row. */
static void put_same(struct json *json, const char *key, const char *value, uint32_t length)
{
	json_open(json, key, '[');
	while (length--)
		memcpy(json_begin(json, "", strlen(value)), value, strlen(value));
	json_close(json);
}

static void end_table(struct json *json, uint32_t length)
{
	json_number(json, "length", length);
	json_close(json);
}

static void put_milliseconds(struct json *json, const char *key, uint64_t time)
{
	json_number(json, key, time / 1000000);

	char *fraction = output_claim(json->out, 7);

	fraction[0] = '.';
	for (int i = 6; i; i--, time /= 10)
		fraction[i] = (char)('0' + time % 10);
}

static uint32_t add_string(struct firefox *firefox, const char *text)
{
	json_string(cell(firefox, STRINGS), "\n", text);
	return firefox->columns[STRINGS].length - 1;
}

/* Returns 1 + its number. */
static uint32_t add_frame(struct firefox *firefox, struct timeline_frame frame)
{
	size_t category = COUNT_OF(categories) - 1;
	uint32_t number = firefox->columns[FRAME_FUNCTION].length;

	while (category && strcmp(categories[category].name, frame.category) != 0)
		category--;
	if (*frame.file && intern_add_new(&firefox->files, frame.file, strlen(frame.file)))
		json_number(cell(firefox, SOURCE_NAME), "", add_string(firefox, frame.file));
	json_number(cell(firefox, FRAME_FUNCTION), "", number);
	json_number(cell(firefox, FRAME_CATEGORY), "", category);
	json_number(cell(firefox, FUNC_NAME), "", add_string(firefox, frame.name));
	json_bool(cell(firefox, FUNC_IS_PYTHON), "", category == PYTHON_CATEGORY);
	json_number_if(cell(firefox, FUNC_SOURCE), "", *frame.file,
		       intern_find(&firefox->files, frame.file, strlen(frame.file)));
	json_number_if(cell(firefox, FUNC_LINE), "", frame.line, frame.line);
	return number + 1;
}

static uint32_t stack_above(struct firefox *firefox, uint32_t frame)
{
	struct stack_key key = { firefox->stack, frame };
	uint32_t stack = intern_add(&firefox->stacks, &key, sizeof(key));

	if (stack == firefox->columns[STACK_FRAME].length) {
		json_number_if(cell(firefox, STACK_PREFIX), "", key.prefix != NONE, key.prefix);
		json_number(cell(firefox, STACK_FRAME), "", frame);
	}
	return stack;
}

static uint32_t stack_below(const struct firefox *firefox)
{
	const void *key = firefox->stacks.keys.items[firefox->stack].bytes;

	return ((const struct stack_key *)key)->prefix;
}

/* A sample outside every frame weighs nothing. */
static void end_sample(struct firefox *firefox, uint64_t time)
{
	if (firefox->columns[SAMPLE_STACK].length)
		put_milliseconds(cell(firefox, SAMPLE_WEIGHT), "",
				 firefox->stack == NONE ? 0 : time - firefox->time);
}

static void begin_sample(struct firefox *firefox, uint64_t time, uint32_t stack)
{
	time = MAX(time, firefox->time);
	end_sample(firefox, time);
	json_number_if(cell(firefox, SAMPLE_STACK), "", stack != NONE, stack);
	put_milliseconds(cell(firefox, SAMPLE_TIME), "", time);
	firefox->stack = stack;
	firefox->time = time;
}

static void add_marker(struct firefox *firefox, uint64_t time, uint32_t text)
{
	struct json *data = cell(firefox, MARKER_DATA);

	put_milliseconds(cell(firefox, MARKER_TIME), "", time);
	json_open(data, "", '{');
	json_word(data, "type", "Mark");
	json_number(data, "text", text);
	if (firefox->stack != NONE) {
		json_open(data, "cause", '{');
		put_milliseconds(data, "time", time);
		json_number(data, "stack", firefox->stack);
		json_close(data);
	}
	json_close(data);
}

static void put_markers(struct firefox *firefox)
{
	struct json *json = &firefox->json;

	json_open(json, "\nmarkers", '{');

	uint32_t length = put_column(firefox, "startTime", MARKER_TIME);

	put_column(firefox, "data", MARKER_DATA);
	put_same(json, "name", "0", length); /* the first string is "mark" */
	put_same(json, "endTime", "null", length);
	put_same(json, "phase", "0", length); /* an instant */
	put_same(json, "category", "0", length);
	end_table(json, length);
}

static void end_track(struct firefox *firefox)
{
	const struct timeline_track *track = &firefox->track;
	struct json *json = &firefox->json;
	int32_t pid = track->thread->of_process.unique_id;
	AUTO_FREE char *title = timeline_process_title(track);

	json_open(json, "\n", '{');
	json_string(json, "name", track->name);
	json_number(json, "tid", (uint32_t)track->tid);
	json_format(json, "pid", "\"%" PRId32 "\"", pid);
	json_string(json, "processName", title);
	json_word(json, "processType", "default");
	json_bool(json, "isMainThread",
		  track->tid == pid && intern_add_new(&firefox->main_threads, &pid, sizeof(pid)));
	json_number(json, "processStartupTime", 0);
	json_string(json, "processShutdownTime", NULL);
	json_number(json, "registerTime", 0);
	json_string(json, "unregisterTime", NULL);
	put_same(json, "pausedRanges", "", 0);

	end_sample(firefox, firefox->time);
	json_open(json, "\nsamples", '{');
	json_word(json, "weightType", "tracing-ms");
	put_column(firefox, "stack", SAMPLE_STACK);
	put_column(firefox, "\ntime", SAMPLE_TIME);
	end_table(json, put_column(firefox, "\nweight", SAMPLE_WEIGHT));
	put_markers(firefox);
	json_close(json);
	firefox->stack = NONE;
	firefox->time = 0;
}

static void take_item(void *context, const struct sorter_item *item)
{
	struct firefox *firefox = context;
	uint64_t time = item->large & TIME_MASK;

	switch ((enum item_kind)(item->large >> KIND_SHIFT)) {
	case ITEM_LANE:
		end_track(firefox);
		firefox->track.name = firefox->trace->lanes.items[item->small].name;
		firefox->track.tid = (int32_t)time;
		break;
	case ITEM_ENTRY:
		begin_sample(firefox, time, stack_above(firefox, item->small));
		break;
	case ITEM_EXIT:
		begin_sample(firefox, time, stack_below(firefox));
		break;
	case ITEM_MARK:
		add_marker(firefox, time, item->small);
		break;
	}
}

static void end_thread(struct firefox *firefox)
{
	if (!firefox->thread.thread)
		return;
	sorter_drain(&firefox->items, take_item, firefox);
	end_track(firefox);
}

/* The thread's own track is written first, so only the items of lanes have to wait. */
static void add_item(struct firefox *firefox, const struct timeline_track *track,
		     enum item_kind kind, uint32_t small, uint64_t time)
{
	struct sorter_item item = { track->number - firefox->thread.number, small,
				    (uint64_t)kind << KIND_SHIFT | (time & TIME_MASK) };

	if (track->lane)
		sorter_add(&firefox->items, item);
	else
		take_item(firefox, &item);
}

static void begin_track(void *context, const struct timeline_track *track)
{
	struct firefox *firefox = context;

	if (track->lane) {
		/* Its tid takes the place of a time. */
		add_item(firefox, track, ITEM_LANE,
			 (uint32_t)(track->lane - firefox->trace->lanes.items),
			 (uint32_t)track->tid);
		return;
	}
	end_thread(firefox);
	firefox->thread = firefox->track = *track;
}

static void write_edge(void *context, const struct timeline_track *track, uint64_t time,
		       uint32_t index, uint32_t flags)
{
	struct firefox *firefox = context;
	uint32_t *frame = &firefox->frames[index];

	if (!*frame)
		*frame = add_frame(firefox, timeline_frame(firefox->trace, index));
	add_item(firefox, track, flags & WALK_EXIT ? ITEM_EXIT : ITEM_ENTRY, *frame - 1, time);
}

static void write_mark(void *context, const struct timeline_track *track, uint64_t time,
		       const char *text)
{
	add_item(context, track, ITEM_MARK, add_string(context, text), time);
}

static void write_stretch(void *context, const struct timeline_track *track, uint64_t start,
			  uint64_t end)
{
	static const struct timeline_frame frame = { TIMES_TRACER_NAME, TIMES_TRACER_KIND, "", 0 };
	struct firefox *firefox = context;

	if (!firefox->tracer_frame)
		firefox->tracer_frame = add_frame(firefox, frame);
	add_item(firefox, track, ITEM_ENTRY, firefox->tracer_frame - 1, start);
	add_item(firefox, track, ITEM_EXIT, 0, end);
}

static void write_wait(void *context, const struct timeline_track *track,
		       const struct timeline_wait *wait)
{
	struct firefox *firefox = context;
	uint32_t *frame = &firefox->wait_frames[wait->shown.wait->reason];

	if (!*frame)
		*frame = add_frame(firefox, (struct timeline_frame){
						    wait->name, TIMELINE_WAIT_CATEGORY, "", 0 });
	add_item(firefox, track, ITEM_ENTRY, *frame - 1, wait->start);
	add_item(firefox, track, ITEM_EXIT, 0, wait->end);
}

/* The format has no arrows. */
static void skip_arrow(void *context UNUSED, const struct timeline_track *track UNUSED,
		       uint64_t time UNUSED, uint64_t arrow UNUSED)
{
}

static void put_empty_table(struct json *json, const char *key, const char *const *columns)
{
	json_open(json, key, '{');
	while (*columns)
		put_same(json, *columns++, "", 0);
	end_table(json, 0);
}

static void put_shared(struct firefox *firefox)
{
	struct json *json = &firefox->json;

	json_open(json, "\nshared", '{');
	json_open(json, "stackTable", '{');
	put_column(firefox, "prefix", STACK_PREFIX);
	end_table(json, put_column(firefox, "frame", STACK_FRAME));

	json_open(json, "\nframeTable", '{');

	uint32_t length = put_column(firefox, "func", FRAME_FUNCTION);

	put_column(firefox, "category", FRAME_CATEGORY);
	put_same(json, "subcategory", "0", length);
	put_same(json, "address", "-1", length);
	put_same(json, "inlineDepth", "0", length);
	put_same(json, "nativeSymbol", "null", length);
	put_same(json, "innerWindowID", "0", length);
	put_same(json, "line", "null", length);
	put_same(json, "column", "null", length);
	end_table(json, length);

	json_open(json, "\nfuncTable", '{');
	put_column(firefox, "name", FUNC_NAME);
	put_column(firefox, "isJS", FUNC_IS_PYTHON);
	put_column(firefox, "source", FUNC_SOURCE);
	put_column(firefox, "lineNumber", FUNC_LINE);
	put_same(json, "columnNumber", "null", length);
	put_same(json, "relevantForJS", "false", length);
	put_same(json, "resource", "-1", length);
	end_table(json, length);

	json_open(json, "\nsources", '{');
	length = put_column(firefox, "filename", SOURCE_NAME);
	put_same(json, "id", "null", length);
	end_table(json, length);

	put_empty_table(json, "\nresourceTable",
			(const char *const[]){ "lib", "name", "host", "type", NULL });
	put_empty_table(
		json, "\nnativeSymbols",
		(const char *const[]){ "libIndex", "address", "name", "functionSize", NULL });
	put_column(firefox, "\nstringArray", STRINGS);
	json_close(json);
}

static void put_marker_schema(struct json *json)
{
	static const char *const places[] = { "marker-chart", "marker-table", "timeline-overview" };

	json_open(json, "\nmarkerSchema", '[');
	json_open(json, "", '{');
	json_word(json, "name", "Mark");
	json_word(json, "chartLabel", "{marker.data.text}");
	json_word(json, "tableLabel", "{marker.data.text}");
	json_strings(json, "display", places, COUNT_OF(places));
	json_open(json, "fields", '[');
	json_open(json, "", '{');
	json_word(json, "key", "text");
	json_word(json, "label", "Text");
	json_word(json, "format", "unique-string");
	for (int i = 0; i < 4; i++)
		json_close(json);
}

static void put_remark(struct json *json, const char *label, const char *text)
{
	json_open(json, "\n", '{');
	json_word(json, "label", label);
	json_word(json, "format", "string");
	json_string(json, "value", text);
	json_close(json);
}

/* After the walk, which may find more gaps. */
static void put_meta(struct json *json, const struct export_job *job)
{
	const struct trace *trace = job->trace;
	const struct recording *first = trace->recordings.items[0];

	json_open(json, "\nmeta", '{');
	json_number(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_number(json, "version", GECKO_VERSION);
	json_word(json, "product", "xtrace");
	json_string(json, "arguments", trace->command);
	put_milliseconds(json, "startTime",
			 recording_realtime(first, first->origin) - first->delay);
	put_milliseconds(json, "interval", 1000);
	json_number(json, "processType", 0);
	json_number(json, "stackwalk", 0);
	json_bool(json, "symbolicated", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	json_open(json, "\ncategories", '[');
	for (size_t i = 0; i < COUNT_OF(categories); i++) {
		json_open(json, "", '{');
		json_word(json, "name", categories[i].name);
		json_word(json, "color", categories[i].colour);
		put_same(json, "subcategories", "\"Other\"", 1);
		json_close(json);
	}
	json_close(json);
	put_marker_schema(json);
	json_open(json, "\nextra", '[');
	json_open(json, "", '{');
	json_word(json, "label", "xtrace");
	json_open(json, "entries", '[');
	for (size_t i = 0; i < job->notes.count; i++)
		put_remark(json, "Times", job->notes.items[i]);
	for (size_t i = 0; i < MIN(trace->gaps.count, MAX_GAPS); i++)
		put_remark(json, "Gap", trace->gaps.items[i].reason);
}

static void write_firefox(struct export_job *job)
{
	static const struct timeline_writer writer = { .begin_track = begin_track,
						       .edge = write_edge,
						       .mark = write_mark,
						       .stretch = write_stretch,
						       .wait = write_wait,
						       .start_arrow = skip_arrow };
	AUTO_FREE struct firefox *firefox = memory_zeroed(1, sizeof(*firefox));
	struct json *json = &firefox->json;

	*json = (struct json){ job->out, .is_compact = true };
	firefox->trace = job->trace;
	firefox->items.spool.error = &job->error;
	firefox->stack = NONE;
	firefox->frames = memory_zeroed(timeline_frame_count(job->trace), sizeof(uint32_t));
	for (struct column *column = firefox->columns; column < firefox->columns + COLUMNS;
	     column++) {
		column->spool.error = &job->error;
		column->out.divert = add_to_spool;
		column->out.context = &column->spool;
		column->json = (struct json){ &column->out, .is_compact = true };
	}
	add_string(firefox, "mark");

	json_open(json, "", '{');
	put_same(json, "libs", "", 0);
	json_open(json, "threads", '[');
	timeline_write(job, &writer, firefox);
	end_thread(firefox);
	json_close(json);
	put_shared(firefox);
	put_meta(json, job);
	json_finish(json);
	free(firefox->frames);
	intern_free(&firefox->stacks);
	intern_free(&firefox->files);
	intern_free(&firefox->main_threads);
}

const struct export_format firefox_format = {
	.shape = EXPORT_TIMELINE,
	.file_names = "*.firefox?(.json)",
	.write_timeline = write_firefox,
	.viewer = "the Firefox Profiler",
	.most_bytes = 256000000,
};
