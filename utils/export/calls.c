#include "utils/export/calls.h"

#include "utils/analysis/call_spans.h"
#include "utils/export/timeline.h"
#include "utils/trace/lanes.h"

/* A batch ends early once it has this much text. */
#define BATCH_TEXT_BYTES (4u << 20)

#define LOWEST_FLAG WALK_INHERITED
#define FLAG_SETS (2 * WALK_CUT_END / LOWEST_FLAG)

struct frame {
	int64_t id;
	uint64_t start;
};

struct function_state {
	uint32_t name; /* in the dictionary */
	uint32_t open; /* frames */
};

struct calls {
	struct trace *trace;
	struct walk *walk;
	struct walk_batch events;
	size_t taken; /* of those events */
	int64_t last_id;
	struct times times;
	struct call_spans spans;

	struct function_state *functions;
	uint32_t *hosts; /* by thread; these two are indexes in the dictionaries */
	uint32_t *files; /* by site */
	struct intern dictionaries[CALL_COLUMNS];

	struct call_batch batch;
	size_t most_rows;
	uint32_t lane; /* the last one whose name the batch's text has, and where */
	int64_t lane_cell;
	size_t lane_size;
	size_t lane_bytes; /* of the batch, if each row had its own copy, as in Arrow */
	struct value_reader reader;
};

const char *calls_host(const struct thread *thread)
{
	const struct process *process = thread->process;

	return process && process->host && *process->host ? process->host : thread->recording->host;
}

int64_t calls_rank(const struct thread *thread)
{
	return thread->process && thread->process->has_rank ? (int64_t)thread->process->rank
							    : CELL_NULL;
}

static uint32_t add_word(struct calls *calls, enum call_column column, const char *text)
{
	AUTO_FREE char *valid = text_escape(text ? text : "", TEXT_DATA);

	return intern_add(&calls->dictionaries[column], valid, strlen(valid));
}

/* A set's index in the dictionary is its bits. */
static void add_flag_sets(struct calls *calls)
{
	for (uint32_t set = 0; set < FLAG_SETS; set++) {
		AUTO_FREE char *text = memory_string("");

		for (const struct timeline_flag *flag = timeline_flags; flag->flag; flag++)
			if (set * LOWEST_FLAG & flag->flag)
				memory_replace(&text, memory_format("%s%s%s", text,
								    *text ? "," : "", flag->name));
		add_word(calls, CALL_FLAGS, text);
	}
}

static void fill_dictionaries(struct calls *calls)
{
	const struct trace *trace = calls->trace;

	calls->functions = memory_zeroed(trace->functions.count, sizeof(*calls->functions));
	calls->hosts = memory_zeroed(trace->threads.count, sizeof(*calls->hosts));
	calls->files = memory_zeroed(trace->sites.count, sizeof(*calls->files));
	for (size_t i = 0; i < trace->functions.count; i++)
		calls->functions[i].name =
			add_word(calls, CALL_NAME, trace->functions.items[i].name);
	for (size_t i = 0; i < trace->threads.count; i++)
		calls->hosts[i] = add_word(calls, CALL_HOST, calls_host(&trace->threads.items[i]));
	for (size_t i = 1; i < trace->sites.count; i++)
		calls->files[i] = add_word(calls, CALL_FILE, trace->sites.items[i].file);
	add_flag_sets(calls);
}

struct calls *calls_open(struct trace *trace, const struct filter *filter, size_t rows)
{
	struct calls *calls = memory_zeroed(1, sizeof(*calls));

	lanes_load(trace);
	calls->trace = trace;
	calls->most_rows = rows;
	calls->times = times_of(trace, filter->is_net, 0, 0);
	call_spans_find(&calls->spans, trace, filter);
	fill_dictionaries(calls);
	for (size_t i = 0; i < CALL_COLUMNS; i++)
		calls->batch.columns[i].items = memory_resize(NULL, rows, sizeof(int64_t));
	calls->walk = walk_new(trace, filter, WALK_BY_THREAD);
	walk_keep_values(calls->walk);
	walk_keep_frames(calls->walk, sizeof(struct frame));
	return calls;
}

const struct intern *calls_dictionary(const struct calls *calls, enum call_column column)
{
	return &calls->dictionaries[column];
}

/* For a column that seldom changes: gives the rows from `first` up to `end` this cell. */
static void set_run(struct call_cells *cells, size_t first, size_t end, int64_t cell)
{
	if (!first) {
		cells->is_constant = true;
		cells->items[0] = cell;
	}
	if (cells->is_constant && cells->items[0] == cell)
		return;
	for (size_t i = 1; cells->is_constant && i < first; i++)
		cells->items[i] = cells->items[0];
	cells->is_constant = false;
	for (size_t i = first; i < end; i++)
		cells->items[i] = cell;
}

/* For a column that every row sets. */
static inline void set(struct call_batch *batch, enum call_column column, size_t row, int64_t cell)
{
	batch->columns[column].items[row] = cell;
}

static void append(struct call_batch *batch, const char *before, const char *text,
		   enum text_medium medium)
{
	AUTO_FREE char *escaped = text_escape(text, medium);

	array_append(&batch->text, before, strlen(before));
	array_append(&batch->text, escaped, strlen(escaped));
}

static int64_t add_text(struct call_batch *batch, const char *text)
{
	size_t start = batch->text.count;

	append(batch, "", text, TEXT_DATA);
	array_add(&batch->text);
	return (int64_t)start;
}

/* As a JSON object. */
static int64_t add_arguments(struct call_batch *batch, const struct value_reader *reader)
{
	size_t start = batch->text.count;

	if (!reader->values.count)
		return CELL_NULL;
	array_for_each(value, &reader->values) {
		append(batch, value == reader->values.items ? "{" : ", ", value->name, TEXT_JSON);
		append(batch, ": ", value->text, TEXT_JSON);
	}
	array_append(&batch->text, "}", sizeof("}"));
	return (int64_t)start;
}

static void set_values(struct calls *calls, size_t row, const struct walk_event *exit)
{
	struct call_batch *batch = &calls->batch;
	const struct values *values = walk_values(&calls->events, exit);
	const struct value *result = NULL;
	int64_t arguments = CELL_NULL;

	if (values) {
		values_read_arguments(&calls->reader,
				      &calls->trace->functions.items[exit->function], values);
		arguments = add_arguments(batch, &calls->reader);
		result = values_read_result(&calls->reader, values);
	}
	set_run(&batch->columns[CALL_ARGUMENTS], row, row + 1, arguments);
	set_run(&batch->columns[CALL_RESULT], row, row + 1,
		result ? add_text(batch, result->text) : CELL_NULL);
	set_run(&batch->columns[CALL_EXCEPTION], row, row + 1,
		result && result->is_raised ? add_text(batch, result->type) : CELL_NULL);
}

static void set_lane(struct calls *calls, size_t row, uint32_t lane)
{
	if (lane && lane != calls->lane) {
		calls->lane = lane;
		calls->lane_cell =
			add_text(&calls->batch, calls->trace->lanes.items[lane - 1].name);
		calls->lane_size = calls->batch.text.count - (size_t)calls->lane_cell;
	}
	calls->lane_bytes += lane ? calls->lane_size : 0;
	set_run(&calls->batch.columns[CALL_LANE], row, row + 1,
		lane ? calls->lane_cell : CELL_NULL);
}

static void set_site(struct calls *calls, size_t row, uint32_t site)
{
	struct call_cells *columns = calls->batch.columns;

	set_run(&columns[CALL_FILE], row, row + 1, site ? (int64_t)calls->files[site] : CELL_NULL);
	set_run(&columns[CALL_LINE], row, row + 1,
		site ? (int64_t)calls->trace->sites.items[site].line : CELL_NULL);
}

static inline int64_t elapsed_of(struct calls *calls, const struct frame *frame,
				 const struct walk_event *exit)
{
	uint64_t elapsed = exit->duration;

	if (exit->flags & WALK_NOT_A_CALL)
		return CELL_NULL;
	if ((exit->flags & WALK_SUSPEND) &&
	    !call_spans_take(&calls->spans, calls->events.thread, exit->function, frame->start,
			     &elapsed))
		return CELL_NULL;
	return (int64_t)elapsed;
}

static inline void add_row(struct calls *calls, size_t row, const struct frame *frame,
			   const struct walk_event *exit)
{
	struct call_batch *batch = &calls->batch;
	const struct function_state *function = &calls->functions[exit->function];

	set(batch, CALL_ID, row, frame->id);
	set(batch, CALL_PARENT, row, exit->depth ? frame[-1].id : CELL_NULL);
	set(batch, CALL_FUNCTION, row, exit->function);
	set(batch, CALL_NAME, row, function->name);
	set(batch, CALL_DEPTH, row, exit->depth);
	set(batch, CALL_START, row, (int64_t)frame->start);
	set(batch, CALL_ELAPSED, row, elapsed_of(calls, frame, exit));
	set(batch, CALL_TOTAL, row, (int64_t)exit->duration);
	set(batch, CALL_SELF, row, (int64_t)exit->self);
	set(batch, CALL_IS_CALL, row, !(exit->flags & WALK_NOT_A_CALL));
	set(batch, CALL_IS_RECURSIVE, row, function->open > 0);
	set(batch, CALL_FLAGS, row, exit->flags / LOWEST_FLAG % FLAG_SETS);
	if (calls->trace->lanes.count)
		set_lane(calls, row, exit->lane);
	if (calls->trace->sites.count)
		set_site(calls, row, exit->site);
	if (calls->events.values)
		set_values(calls, row, exit);
	times_add(&calls->times, exit);
}

/* Sets what add_row() has left out of the rows from `first` on. */
static void finish_rows(struct calls *calls, size_t first)
{
	const struct trace *trace = calls->trace;
	const struct thread *thread = calls->events.runner;
	const struct {
		enum call_column column;
		bool is_set;
		int64_t cell;
	} runs[] = {
		{ CALL_HOST, false, calls->hosts[thread - trace->threads.items] },
		{ CALL_RANK, false, calls_rank(thread) },
		{ CALL_PROCESS, false, thread->of_process.number },
		{ CALL_PID, false, (uint32_t)thread->identity.pid },
		{ CALL_THREAD, false, thread->of_thread.number },
		{ CALL_TID, false, (uint32_t)thread->identity.tid },
		{ CALL_LANE, trace->lanes.count, CELL_NULL },
		{ CALL_FILE, trace->sites.count, CELL_NULL },
		{ CALL_LINE, trace->sites.count, CELL_NULL },
		{ CALL_ARGUMENTS, calls->events.values, CELL_NULL },
		{ CALL_RESULT, calls->events.values, CELL_NULL },
		{ CALL_EXCEPTION, calls->events.values, CELL_NULL },
	};

	for (size_t i = 0; first < calls->batch.count && i < COUNT_OF(runs); i++)
		if (!runs[i].is_set)
			set_run(&calls->batch.columns[runs[i].column], first, calls->batch.count,
				runs[i].cell);
}

static bool has_room(const struct calls *calls, size_t rows)
{
	return rows < calls->most_rows &&
	       calls->batch.text.count + calls->lane_bytes < BATCH_TEXT_BYTES;
}

static void take_events(struct calls *calls)
{
	const struct walk_batch *events = &calls->events;
	const struct walk_event *event = events->events + calls->taken,
				*end = events->events + events->count;
	size_t first = calls->batch.count, row = first;

	for (; event < end && has_room(calls, row); event++) {
		struct frame *frame = walk_frame(struct frame, events, event);

		if (event->flags & WALK_EXIT) {
			calls->functions[event->function].open--;
			add_row(calls, row++, frame, event);
		} else {
			calls->functions[event->function].open++;
			*frame = (struct frame){ ++calls->last_id, event->time };
		}
	}
	calls->taken = (size_t)(event - events->events);
	calls->batch.count = row;
	finish_rows(calls, first);
}

static bool has_events(struct calls *calls)
{
	if (calls->taken < calls->events.count)
		return true;
	calls->taken = 0;
	if (walk_next(calls->walk, &calls->events))
		return true;
	calls->events.count = 0;
	return false;
}

const struct call_batch *calls_next(struct calls *calls)
{
	struct call_batch *batch = &calls->batch;

	batch->count = batch->text.count = calls->lane_bytes = calls->lane = 0;
	while (has_room(calls, batch->count) && has_events(calls) &&
	       (!batch->count ||
		call_cell(batch, CALL_PROCESS, 0) == calls->events.runner->of_process.number))
		take_events(calls);
	return batch->count ? batch : NULL;
}

struct times calls_close(struct calls *calls)
{
	struct times times = calls->times;

	walk_end(calls->walk, &calls->trace->gaps);
	for (size_t i = 0; i < CALL_COLUMNS; i++) {
		intern_free(&calls->dictionaries[i]);
		free(calls->batch.columns[i].items);
	}
	call_spans_free(&calls->spans);
	value_reader_free(&calls->reader);
	free(calls->batch.text.items);
	free(calls->functions);
	free(calls->hosts);
	free(calls->files);
	free(calls);
	return times;
}
