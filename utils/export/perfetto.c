/* Perfetto's own format: track events with interned names, in a sequence of packets for each host.
 */
#include "utils/export/proto.h"
#include "utils/export/timeline.h"

/* Field numbers, by message, from Perfetto's perfetto_trace.proto. */
enum {
	TRACE_PACKET = 1,

	PACKET_CLOCK_SNAPSHOT = 6,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK_DESCRIPTOR = 60,
	PACKET_MACHINE_ID = 98,

	SNAPSHOT_CLOCK = 1,
	SNAPSHOT_CLOCK_ID = 1,
	SNAPSHOT_CLOCK_TIME = 2,

	DEFAULTS_TRACK_EVENT = 11,
	DEFAULTS_TRACK_UUID = 11,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT_UUID = 5,
	TRACK_COUNTER = 8,

	TRACK_PROCESS_PID = 1,
	TRACK_PROCESS_NAME = 6,
	TRACK_PROCESS_LABEL = 8,
	TRACK_THREAD_PID = 1,
	TRACK_THREAD_TID = 2,
	TRACK_THREAD_NAME = 5,
	TRACK_COUNTER_UNIT = 3,

	EVENT_CATEGORY_IID = 3,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_IID = 10,
	EVENT_TRACK_UUID = 11,
	EVENT_CATEGORY = 22,
	EVENT_NAME = 23,
	EVENT_COUNTER_VALUE = 30,
	EVENT_LOCATION_IID = 34,
	EVENT_FLOW = 47,
	EVENT_ENDING_FLOW = 48,

	ANNOTATION_NAME_IID = 1,
	ANNOTATION_BOOL = 2,
	ANNOTATION_NUMBER = 3,
	ANNOTATION_STRING = 6,
	ANNOTATION_NAME = 10,
	ANNOTATION_ENTRY = 11,

	INTERNED_CATEGORY = 1,
	INTERNED_NAME = 2,
	INTERNED_ANNOTATION_NAME = 3,
	INTERNED_LOCATION = 4,

	ENTRY_IID = 1, /* never 0 */
	ENTRY_TEXT = 2,
	LOCATION_FUNCTION = 3,
	LOCATION_LINE = 4,
};

enum {
	SLICE_BEGIN = 1,
	SLICE_END = 2,
	INSTANT = 3,
	COUNTER = 4
};

#define UNIT_BYTES 3

/* Perfetto's numbers for clocks. A time stamp is of the second unless it says otherwise. */
enum {
	WALL_CLOCK = 1,
	BOOT_CLOCK = 6
};

/* Without these, Perfetto drops every event that uses an interned name. */
enum {
	STATE_CLEARED = 1,
	NEEDS_STATE = 2
};

/* The most that a slice's packet can take. Its lengths therefore fit in a byte each. */
#define MAX_SLICE_PACKET 128u

/* The fields that a frame's entries have in common. */
struct encoded_frame {
	uint32_t iid; /* 1 + its index, or 0 for an empty slot */
	uint8_t size;
	uint8_t bytes[23];
};

struct perfetto {
	struct output *out;
	const struct trace *trace;
	const struct times_notes *notes;
	struct encoded_frame *frames; /* by timeline_slot() */
	bool *is_interned;	      /* by frame */
	struct intern categories;
	struct intern hosts;
	uint32_t machine;      /* of the packets: an index in `hosts` */
	uint32_t interned_for; /* 1 + the machine that knows the interned names, or 0 */
	byte_array packet, outer, inner, entry; /* messages in the making */
};

static uint64_t uuid_of_track(const struct timeline_track *track)
{
	return (uint64_t)track->number + 1;
}

static uint64_t uuid_of_process(const struct timeline_track *track)
{
	return UINT64_C(1) << 32 | (uint32_t)track->thread->of_process.unique_id;
}

/* Sends `outer` as this field of a packet. */
static void send(struct perfetto *perfetto, uint32_t field, uint32_t flags)
{
	proto_nest(&perfetto->packet, field, &perfetto->outer);
	proto_number(&perfetto->packet, PACKET_SEQUENCE_ID, 1 + perfetto->machine);
	if (perfetto->machine)
		proto_number(&perfetto->packet, PACKET_MACHINE_ID, perfetto->machine);
	proto_number(&perfetto->packet, PACKET_SEQUENCE_FLAGS, flags);
	proto_write(perfetto->out, TRACE_PACKET, &perfetto->packet);
}

/* Adds to `outer` an entry for one of the interning tables, with whatever `inner` has so far. */
static void add_entry(struct perfetto *perfetto, uint32_t table, uint64_t iid, const char *text)
{
	proto_number(&perfetto->inner, ENTRY_IID, iid);
	proto_text(&perfetto->inner, ENTRY_TEXT, text);
	proto_nest(&perfetto->outer, table, &perfetto->inner);
}

static void intern_frame(struct perfetto *perfetto, uint32_t iid,
			 const struct timeline_frame *frame)
{
	add_entry(perfetto, INTERNED_NAME, iid, frame->name);
	if (*frame->file) {
		proto_text(&perfetto->inner, LOCATION_FUNCTION, frame->name);
		proto_number(&perfetto->inner, LOCATION_LINE, frame->line);
		add_entry(perfetto, INTERNED_LOCATION, iid, frame->file);
	}
	send(perfetto, PACKET_INTERNED_DATA, NEEDS_STATE);
}

static void encode_frame(struct perfetto *perfetto, uint32_t index, struct encoded_frame *encoded)
{
	struct timeline_frame frame = timeline_frame(perfetto->trace, index);
	size_t known = perfetto->categories.keys.count;
	uint32_t category =
		intern_add(&perfetto->categories, frame.category, strlen(frame.category));
	uint8_t *at = encoded->bytes;

	encoded->iid = index + 1;
	at = proto_put_number(at, EVENT_CATEGORY_IID, category + 1);
	at = proto_put_number(at, EVENT_NAME_IID, encoded->iid);
	if (*frame.file)
		at = proto_put_number(at, EVENT_LOCATION_IID, encoded->iid);
	encoded->size = (uint8_t)(at - encoded->bytes);
	if (category == known)
		add_entry(perfetto, INTERNED_CATEGORY, category + 1, frame.category);
	if (!perfetto->is_interned[index])
		intern_frame(perfetto, encoded->iid, &frame);
	perfetto->is_interned[index] = true;
}

/* Interns the frame if it is new. */
static inline const struct encoded_frame *find_frame(struct perfetto *perfetto, uint32_t index)
{
	struct encoded_frame *encoded = &perfetto->frames[timeline_slot(perfetto->trace, index)];

	if (encoded->iid != index + 1)
		encode_frame(perfetto, index, encoded);
	return encoded;
}

static void describe_process(struct perfetto *perfetto, const struct timeline_track *track)
{
	AUTO_FREE char *title = timeline_process_title(track);

	proto_number(&perfetto->inner, TRACK_PROCESS_PID,
		     (uint32_t)track->thread->of_process.unique_id);
	proto_text(&perfetto->inner, TRACK_PROCESS_NAME, title);
	for (size_t i = 0; i < perfetto->notes->count; i++)
		proto_text(&perfetto->inner, TRACK_PROCESS_LABEL, perfetto->notes->items[i]);
	proto_nest(&perfetto->outer, TRACK_PROCESS, &perfetto->inner);
	proto_number(&perfetto->outer, TRACK_UUID, uuid_of_process(track));
	send(perfetto, PACKET_TRACK_DESCRIPTOR, NEEDS_STATE);
}

static void add_clock(struct perfetto *perfetto, unsigned clock, uint64_t time)
{
	proto_number(&perfetto->inner, SNAPSHOT_CLOCK_ID, clock);
	proto_number(&perfetto->inner, SNAPSHOT_CLOCK_TIME, time);
	proto_nest(&perfetto->outer, SNAPSHOT_CLOCK, &perfetto->inner);
}

/* The times are aligned already, so a snapshot ties them to the wall clock as corrected. */
static void choose_machine(struct perfetto *perfetto, const struct recording *recording)
{
	size_t known = perfetto->hosts.keys.count;

	perfetto->machine = intern_add(&perfetto->hosts, &recording->host, sizeof(recording->host));
	if (perfetto->machine < known || !recording->realtime)
		return;
	add_clock(perfetto, BOOT_CLOCK, recording->delay);
	add_clock(perfetto, WALL_CLOCK, recording_realtime(recording, recording->origin));
	send(perfetto, PACKET_CLOCK_SNAPSHOT, 0);
}

/* Perfetto keeps interned names by machine, so they begin anew whenever that changes. */
static void begin_interning(struct perfetto *perfetto)
{
	const struct trace *trace = perfetto->trace;

	if (perfetto->interned_for == 1 + perfetto->machine)
		return;
	perfetto->interned_for = 1 + perfetto->machine;
	free(perfetto->frames);
	free(perfetto->is_interned);
	intern_free(&perfetto->categories);
	perfetto->frames = memory_zeroed(timeline_slot_count(trace), sizeof(*perfetto->frames));
	perfetto->is_interned = memory_zeroed(timeline_frame_count(trace), sizeof(bool));
	perfetto->categories = (struct intern){ 0 };
	for (size_t i = 0; timeline_flags[i].flag; i++)
		add_entry(perfetto, INTERNED_ANNOTATION_NAME, i + 1, timeline_flags[i].name);
	send(perfetto, PACKET_INTERNED_DATA, STATE_CLEARED | NEEDS_STATE);
}

static void begin_track(void *context, const struct timeline_track *track)
{
	struct perfetto *perfetto = context;

	choose_machine(perfetto, track->thread->recording);
	begin_interning(perfetto);
	if (track->begins_process)
		describe_process(perfetto, track);
	proto_number(&perfetto->outer, TRACK_UUID, uuid_of_track(track));
	if (track->lane) {
		proto_text(&perfetto->outer, TRACK_NAME, track->name);
		proto_number(&perfetto->outer, TRACK_PARENT_UUID, uuid_of_process(track));
		send(perfetto, PACKET_TRACK_DESCRIPTOR, NEEDS_STATE);
		return;
	}
	proto_number(&perfetto->inner, TRACK_THREAD_PID,
		     (uint32_t)track->thread->of_process.unique_id);
	proto_number(&perfetto->inner, TRACK_THREAD_TID, (uint32_t)track->tid);
	proto_text(&perfetto->inner, TRACK_THREAD_NAME, track->name);
	proto_nest(&perfetto->outer, TRACK_THREAD, &perfetto->inner);
	send(perfetto, PACKET_TRACK_DESCRIPTOR, NEEDS_STATE);

	/* The thread's own events then need not name their track. */
	proto_number(&perfetto->inner, DEFAULTS_TRACK_UUID, uuid_of_track(track));
	proto_nest(&perfetto->outer, DEFAULTS_TRACK_EVENT, &perfetto->inner);
	send(perfetto, PACKET_DEFAULTS, NEEDS_STATE);
}

static uint8_t *put_flags(uint8_t *at, uint32_t flags)
{
	for (size_t i = 0; timeline_flags[i].flag; i++) {
		if (!(flags & timeline_flags[i].flag))
			continue;
		at = proto_put_head(at, EVENT_ANNOTATION, 4);
		at = proto_put_number(at, ANNOTATION_NAME_IID, i + 1);
		at = proto_put_number(at, ANNOTATION_BOOL, true);
	}
	return at;
}

/* The fields of a slice's event. Its frame must have been interned. */
static inline __attribute__((always_inline)) uint8_t *put_event(uint8_t *at,
								const struct timeline_track *track,
								const struct encoded_frame *frame,
								uint32_t flags)
{
	at = proto_put_number(at, EVENT_TYPE, flags & WALK_EXIT ? SLICE_END : SLICE_BEGIN);
	if (!(flags & WALK_EXIT))
		at = (uint8_t *)memcpy(at, frame->bytes, sizeof(frame->bytes)) + frame->size;
	if (track->lane)
		at = proto_put_number(at, EVENT_TRACK_UUID, uuid_of_track(track));
	return flags & ~(uint32_t)WALK_EXIT ? put_flags(at, flags) : at;
}

/* Nearly all of the time goes here, so it encodes straight into the output's buffer. */
static void write_edge(void *context, const struct timeline_track *track, uint64_t time,
		       uint32_t index, uint32_t flags)
{
	struct perfetto *perfetto = context;
	const struct encoded_frame *frame = find_frame(perfetto, index);
	uint8_t *start = (uint8_t *)output_claim(perfetto->out, MAX_SLICE_PACKET);
	uint8_t *packet = proto_put_head(start, TRACE_PACKET, 0), *at = packet;

	at = proto_put_number(at, PACKET_TIMESTAMP, time);
	at = proto_put_number(at, PACKET_SEQUENCE_ID, 1 + perfetto->machine);
	if (perfetto->machine)
		at = proto_put_number(at, PACKET_MACHINE_ID, perfetto->machine);
	at = proto_put_number(at, PACKET_SEQUENCE_FLAGS, NEEDS_STATE);

	uint8_t *event = proto_put_head(at, PACKET_TRACK_EVENT, 0);

	at = put_event(event, track, frame, flags);
	event[-1] = (uint8_t)(at - event);
	packet[-1] = (uint8_t)(at - packet);
	output_unclaim(perfetto->out, (size_t)(start + MAX_SLICE_PACKET - at));
}

static void annotate(byte_array *annotation, const char *name, const char *text)
{
	proto_text(annotation, ANNOTATION_NAME, name);
	proto_text(annotation, ANNOTATION_STRING, text);
}

static void write_valued_edge(void *context, const struct timeline_track *track, uint64_t time,
			      uint32_t index, uint32_t flags, const struct value_reader *reader)
{
	struct perfetto *perfetto = context;
	uint8_t event[MAX_SLICE_PACKET];
	size_t size = (size_t)(put_event(event, track, find_frame(perfetto, index), flags) - event);

	array_append(&perfetto->outer, event, size);
	if (flags & WALK_EXIT) {
		annotate(&perfetto->inner, "retval", reader->values.items->text);
	} else {
		proto_text(&perfetto->inner, ANNOTATION_NAME, "args");
		array_for_each(value, &reader->values) {
			annotate(&perfetto->entry, value->name, value->text);
			proto_nest(&perfetto->inner, ANNOTATION_ENTRY, &perfetto->entry);
		}
	}
	proto_nest(&perfetto->outer, EVENT_ANNOTATION, &perfetto->inner);
	proto_number(&perfetto->packet, PACKET_TIMESTAMP, time);
	send(perfetto, PACKET_TRACK_EVENT, NEEDS_STATE);
}

/* With whatever `outer` has so far. The end of a slice has no category or name. */
static void send_event(struct perfetto *perfetto, const struct timeline_track *track, uint64_t time,
		       unsigned type, const char *category, const char *name)
{
	proto_number(&perfetto->packet, PACKET_TIMESTAMP, time);
	proto_number(&perfetto->outer, EVENT_TYPE, type);
	proto_number(&perfetto->outer, EVENT_TRACK_UUID, uuid_of_track(track));
	if (type != SLICE_END) {
		proto_text(&perfetto->outer, EVENT_CATEGORY, category);
		proto_text(&perfetto->outer, EVENT_NAME, name);
	}
	send(perfetto, PACKET_TRACK_EVENT, NEEDS_STATE);
}

static void write_mark(void *context, const struct timeline_track *track, uint64_t time,
		       const char *text)
{
	send_event(context, track, time, INSTANT, "mark", text);
}

static void write_stretch(void *context, const struct timeline_track *track, uint64_t start,
			  uint64_t end)
{
	send_event(context, track, start, SLICE_BEGIN, TIMES_TRACER_KIND, TIMES_TRACER_NAME);
	send_event(context, track, end, SLICE_END, NULL, NULL);
}

static void add_text(struct perfetto *perfetto, const char *name, const char *text)
{
	annotate(&perfetto->inner, name, text);
	proto_nest(&perfetto->outer, EVENT_ANNOTATION, &perfetto->inner);
}

static void add_number(struct perfetto *perfetto, const char *name, uint32_t field, uint64_t number)
{
	proto_text(&perfetto->inner, ANNOTATION_NAME, name);
	proto_number(&perfetto->inner, field, number);
	proto_nest(&perfetto->outer, EVENT_ANNOTATION, &perfetto->inner);
}

static void write_wait(void *context, const struct timeline_track *track,
		       const struct timeline_wait *wait)
{
	const struct shown_wait *shown = &wait->shown;
	struct perfetto *perfetto = context;
	uint8_t flags[MAX_SLICE_PACKET];

	array_append(&perfetto->outer, flags, (size_t)(put_flags(flags, wait->flags) - flags));
	add_text(perfetto, "reason", shown->reason->key);
	add_text(perfetto, "state", wait_state_keys[shown->reason->state]);
	add_number(perfetto, "off_cpu_ns", ANNOTATION_NUMBER, wait->off);
	if (shown->waker) {
		add_number(perfetto, "waker_pid", ANNOTATION_NUMBER,
			   (uint32_t)shown->waker->of_process.unique_id);
		add_number(perfetto, "waker_tid", ANNOTATION_NUMBER,
			   (uint32_t)shown->waker->of_thread.unique_id);
	}
	if (shown->wait->timed_out)
		add_number(perfetto, "timed_out", ANNOTATION_BOOL, true);
	if (shown->wait->is_spread)
		add_number(perfetto, "approximate", ANNOTATION_BOOL, true);
	send_event(perfetto, track, wait->start, SLICE_BEGIN, TIMELINE_WAIT_CATEGORY, wait->name);

	/* An arrow to the slice itself would be drawn to its start, and so back in time. */
	if (wait->arrow) {
		proto_fixed(&perfetto->outer, EVENT_ENDING_FLOW, wait->arrow);
		send_event(perfetto, track, wait->end, INSTANT, TIMELINE_WAKE_CATEGORY,
			   TIMELINE_WOKEN);
	}
	send_event(perfetto, track, wait->end, SLICE_END, NULL, NULL);
}

static void start_arrow(void *context, const struct timeline_track *track, uint64_t time,
			uint64_t arrow)
{
	struct perfetto *perfetto = context;

	choose_machine(perfetto, track->thread->recording);
	proto_fixed(&perfetto->outer, EVENT_FLOW, arrow);
	send_event(perfetto, track, time, INSTANT, TIMELINE_WAKE_CATEGORY, TIMELINE_WAKES);
}

static void write_curve(void *context, const struct timeline_track *track, unsigned number,
			const char *name, const heap_point_array *points)
{
	struct perfetto *perfetto = context;
	uint64_t uuid = uuid_of_process(track) + ((uint64_t)(1 + number) << 32);

	proto_number(&perfetto->outer, TRACK_UUID, uuid);
	proto_text(&perfetto->outer, TRACK_NAME, name);
	proto_number(&perfetto->outer, TRACK_PARENT_UUID, uuid_of_process(track));
	proto_number(&perfetto->inner, TRACK_COUNTER_UNIT, UNIT_BYTES);
	proto_nest(&perfetto->outer, TRACK_COUNTER, &perfetto->inner);
	send(perfetto, PACKET_TRACK_DESCRIPTOR, NEEDS_STATE);
	array_for_each(point, points) {
		proto_number(&perfetto->packet, PACKET_TIMESTAMP, point->time);
		proto_number(&perfetto->outer, EVENT_TYPE, COUNTER);
		proto_number(&perfetto->outer, EVENT_TRACK_UUID, uuid);
		proto_number(&perfetto->outer, EVENT_COUNTER_VALUE, point->bytes);
		send(perfetto, PACKET_TRACK_EVENT, NEEDS_STATE);
	}
}

static void write_perfetto(struct export_job *job)
{
	static const struct timeline_writer writer = { begin_track,   write_edge,	 write_mark,
						       write_stretch, write_valued_edge, write_wait,
						       start_arrow,   write_curve };
	struct perfetto perfetto = {
		.out = job->out,
		.trace = job->trace,
		.notes = &job->notes,
	};

	choose_machine(&perfetto, job->trace->recording);
	begin_interning(&perfetto);
	timeline_write(job, &writer, &perfetto);
	intern_free(&perfetto.categories);
	intern_free(&perfetto.hosts);
	free(perfetto.frames);
	free(perfetto.is_interned);
	free(perfetto.packet.items);
	free(perfetto.outer.items);
	free(perfetto.inner.items);
	free(perfetto.entry.items);
}

const struct export_format perfetto_format = {
	.shape = EXPORT_TIMELINE,
	.has_sizes = true,
	.is_binary = true,
	.file_names = "*.pftrace|*.perfetto|*.perfetto-trace",
	.write_timeline = write_perfetto,
	.viewer = "Perfetto's web page",
	.most_items = 5000000,
	.most_levels = 255,
};
