/*
 * Builds a trace in the working directory from the fuzzer's input, with valid checksums, and reads
 * it as every command does. The input is a sequence of parts; seeds.py writes some.
 */
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "utils/analysis/elapsed.h"
#include "utils/analysis/imports.h"
#include "utils/analysis/sampled.h"
#include "utils/base/file.h"
#include "utils/export/export.h"
#include "utils/format/checksum.h"
#include "utils/format/chunk.h"
#include "utils/format/event.h"
#include "utils/gate/byte_budgets.h"
#include "utils/heap/load.h"
#include "utils/symbols/binary.h"
#include "utils/trace/join.h"
#include "utils/trace/lanes.h"
#include "utils/trace/logged.h"
#include "utils/trace/logical.h"
#include "utils/trace/walk.h"
#include "utils/view/annotate.h"
#include "utils/view/graph.h"
#include "utils/view/info.h"
#include "utils/view/replay.h"
#include "utils/view/report.h"
#include "utils/view/slowest.h"
#include "utils/view/stacks.h"
#include "utils/view/summary.h"
#include "utils/view/top.h"
#include "utils/view/usage.h"
#include "utils/view/waits.h"
#include "utils/view/whatif.h"

#define DIRECTORY "xtrace.data"
#define RUN DIRECTORY "/run-forged/"
#define PAGE 4096u
#define RING_FIELDS_SIZE 256u

enum part_kind {
	PART_HEADER,
	PART_EVENTS, /* bytes, as they are */
	PART_CONTROL,
	PART_LOG_1,
	PART_LOG_2,
	PART_LOG_3,
	PART_RING_1, /* the header's fields, then the slots */
	PART_RING_2,
	PART_CHUNK, /* a chunk's header, then its words */
	PART_OPTIONS,
	PART_SAMPLES,
	PART_KINDS,
};

static const char *const paths[] = {
	DIRECTORY "/header", DIRECTORY "/events", RUN "control",
	RUN "1.log",	     RUN "2.log",	  RUN "3.log",
	RUN "1.ring",	     RUN "2.ring",	  [PART_SAMPLES] = DIRECTORY "/stack-samples",
};

struct options {
	uint8_t only, exclude, hide, flags, depth, threshold, from, length, during, command;
};

/* The paths in a forged trace lead nowhere, so that a run depends on its input alone. */
struct binary *__wrap_binary_open(int fd, const char *path);
char *__wrap_realpath(const char *path, char *resolved);

struct binary *__wrap_binary_open(int fd, const char *path)
{
	(void)path;
	if (fd >= 0)
		close(fd);
	return NULL;
}

char *__wrap_realpath(const char *path, char *resolved)
{
	(void)path;
	(void)resolved;
	return NULL;
}

static void pad(byte_array *file, size_t unit)
{
	static const uint8_t zeros[PAGE];
	size_t count = -file->count % unit;

	array_append(file, zeros, count);
}

static void mend_checksums(byte_array *log)
{
	for (size_t at = 0, size; at + 16 <= log->count; at += size) {
		uint64_t *words = (uint64_t *)(log->items + at);

		size = (uint32_t)words[0];
		if (size < 16 || size % 8 || size > log->count - at)
			return;
		words[1] = checksum(words[0], words + 2, size / 8 - 2);
	}
}

static void add_chunk(byte_array *events, const uint8_t *data, size_t size)
{
	static uint64_t words[CHUNK_MAX_WORDS];
	static struct chunk_codec *codec;
	struct chunk_header header;

	if (size < sizeof(header))
		return;
	codec = codec ? codec : chunk_codec_new();

	uint32_t count = (uint32_t)((size - sizeof(header)) / sizeof(*words));

	memcpy(&header, data, sizeof(header));
	memcpy(words, data + sizeof(header), count * sizeof(*words));
	header.open = MIN(header.open, count);
	header.count = count - header.open;
	header.span = MAX(header.span, header.count);

	const void *chunk = chunk_encode(codec, &header, words, &size);

	array_append(events, chunk, size);
}

static void add_ring(byte_array *ring, const uint8_t *data, size_t size)
{
	size_t fields = MIN(size, RING_FIELDS_SIZE);

	array_append(ring, data, fields);
	pad(ring, PAGE);
	array_append(ring, data + fields, size - fields);
}

/* A part is a kind and a size, 2 bytes each, and then its bytes. */
static void write_trace(const uint8_t *data, size_t size, struct options *options)
{
	byte_array files[COUNT_OF(paths)] = { 0 };
	uint16_t head[2];

	for (size_t at = 0, length; at + sizeof(head) <= size; at += length) {
		memcpy(head, data + at, sizeof(head));
		at += sizeof(head);
		length = MIN(head[1], size - at);

		enum part_kind kind = head[0] % PART_KINDS;

		if (kind == PART_OPTIONS)
			memcpy(options, data + at, MIN(length, sizeof(*options)));
		else if (kind == PART_CHUNK)
			add_chunk(&files[PART_EVENTS], data + at, length);
		else if (kind == PART_RING_1 || kind == PART_RING_2)
			add_ring(&files[kind], data + at, length);
		else
			array_append(&files[kind], data + at, length);
	}
	mkdir(DIRECTORY, 0700);
	mkdir(RUN, 0700);
	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		bool is_process_log = i >= PART_LOG_1 && i <= PART_LOG_3;

		if (!paths[i])
			continue;
		if (is_process_log && files[i].items)
			pad(&files[i], PAGE);
		if (is_process_log || i == PART_HEADER || i == PART_SAMPLES)
			mend_checksums(&files[i]);
		unlink(paths[i]);
		if (files[i].items)
			REQUIRE(file_create(paths[i], files[i].items, files[i].count));
		free(files[i].items);
	}
}

static string_array pattern_of(uint8_t choice)
{
	static const char *patterns[] = { "", "f", "g", "*", "<import>", "*.*" };
	size_t index = choice % COUNT_OF(patterns);

	return (string_array){ .items = &patterns[index], .count = index > 0 };
}

static struct filter filter_of(const struct options *options)
{
	return (struct filter){
		.only = pattern_of(options->only),
		.exclude = pattern_of(options->exclude),
		.hide = pattern_of(options->hide),
		.own_code = options->flags & 1,
		.all_frames = options->flags & 2,
		.during = options->during % 2 ? "step" : NULL,
		.depth = options->depth,
		.threshold = options->threshold,
		.range = { options->from, options->from + options->length, options->length > 0 },
	};
}

struct checker {
	ARRAY(struct walk_event) stack;
	uint64_t now;
	uint64_t unspent; /* the time of the outermost frames, less all self time */
};

static void check_event(struct checker *checker, const struct walk_event *event)
{
	REQUIRE(event->time >= checker->now);
	checker->now = event->time;
	if (event->flags & WALK_MARK) {
		REQUIRE(event->depth == checker->stack.count);
		if (event->logged)
			free(logged_split(event).level);
		else
			REQUIRE(strlen(event->text) <= NOTE_LONGEST);
		return;
	}
	if (!(event->flags & WALK_EXIT)) {
		REQUIRE(event->depth == checker->stack.count);
		*array_add(&checker->stack) = *event;
		return;
	}
	REQUIRE(checker->stack.count > 0);

	const struct walk_event *entry = &checker->stack.items[--checker->stack.count];

	REQUIRE(event->depth == entry->depth && event->function == entry->function);
	REQUIRE(event->lane == entry->lane);
	REQUIRE(event->duration == event->time - entry->time && event->self <= event->duration);
	checker->unspent += (event->depth ? 0 : event->duration) - event->self;
}

/* What walk.h promises must hold for any trace. */
static void check_walk(struct trace *trace, const struct filter *filter)
{
	struct checker *checkers = memory_zeroed(trace->threads.count, sizeof(*checkers));

	lanes_load(trace);

	struct walk *walk = walk_new(trace, filter, WALK_BY_TIME);

	walk_keep_marks(walk);
	walk_keep_values(walk);
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		REQUIRE(batch.count > 0);
		for (size_t i = 0; i < batch.count; i++)
			check_event(&checkers[batch.thread - trace->threads.items],
				    &batch.events[i]);
	}
	for (size_t i = 0; i < trace->threads.count; i++) {
		REQUIRE(!checkers[i].stack.count && !checkers[i].unspent);
		free(checkers[i].stack.items);
	}
	walk_end(walk, &trace->gaps);
	free(checkers);
}

static uint64_t count_calls(struct trace *trace, const struct filter *filter)
{
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);
	uint64_t calls = 0;

	walk_keep_frames(walk, sizeof(struct walk_event));
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		walk_for_each(event, &batch) {
			struct walk_event *entry = walk_frame(struct walk_event, &batch, event);

			if (!(event->flags & WALK_EXIT)) {
				*entry = *event;
				continue;
			}
			REQUIRE(event->function == entry->function && event->lane == entry->lane);
			REQUIRE(event->duration == event->time - entry->time);
			REQUIRE(event->self <= event->duration);
			calls +=
				!(event->flags & WALK_NOT_A_CALL) &&
				trace->functions.items[event->function].kind != FUNCTION_KIND_AWAIT;
		}
	}
	walk_end(walk, &trace->gaps);
	return calls;
}

/* The logical tree is balanced too, and has every call once. */
static void check_logical_walk(struct trace *trace, struct filter filter)
{
	struct filter everything = { .all_frames = true };
	uint64_t calls = count_calls(trace, &everything);

	filter.awaits = everything.awaits = true;
	count_calls(trace, &filter);
	REQUIRE(count_calls(trace, &everything) == calls);
}

/*
 * No scope spends more than the whole trace has. That need not hold where lost events leave runs
 * of a generator without their call, but such a trace is not judged.
 */
static void check_budgets(struct trace *trace, const struct filter *filter)
{
	static const char *const texts[] = { "* under *", "* under [fg]", "f under g", "g" };
	AUTO(rules_free) struct rules rules = { 0 };
	AUTO(spending_free) struct spending spending = { 0 };
	AUTO(comparison_free) struct comparison comparison;
	AUTO(tree_free) struct tree tree;
	uint64_t calls = count_calls(trace, &(struct filter){ .all_frames = true });

	comparison_init(&comparison);
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		REQUIRE(rules_add(&rules, "forbid", texts[i], &(struct error){ 0 }));
	budget_collect(&spending, &rules, &comparison, &tree, trace, filter);
	array_for_each(overrun, &spending.overruns)
		REQUIRE((overrun->calls <= calls || !trace_is_complete(trace)) &&
			overrun->path.count);
}

static void print_slowest(struct output *out, struct trace *trace, const struct filter *filter,
			  size_t variant)
{
	AUTO_FREE bool *is_wanted = memory_zeroed(trace->functions.count, sizeof(bool));
	AUTO(slowest_free) struct slowest slowest = { 0 };
	AUTO(contrast_free) struct contrast contrast = { 0 };

	filter_find_functions(trace, "[fg]", false, is_wanted);
	slowest_collect(&slowest, trace, filter, is_wanted, 2);
	if (!slowest.count)
		return;
	contrast_collect(&contrast, &slowest, trace, filter);
	slowest_print(out, trace, &slowest, &contrast, variant % 2, false, "");
}

static void ignore_warning(const char *format, ...)
{
	(void)format;
}

static void print_export(struct output *out, struct trace *trace, const struct filter *filter,
			 size_t variant)
{
	struct export_job job = {
		.out = out, .trace = trace, .filter = filter, .warn = ignore_warning
	};
	size_t count = 1;

	while (export_format_names[count + 1])
		count++;
	REQUIRE(export_write(&job, export_find_format(1 + (int)(variant % count), "")));
	output_end_gzip(out);
}

static void print_usage(struct output *out, struct trace *trace, const struct filter *filter,
			size_t variant)
{
	struct usage usage = { .from = "__main__", .to = variant % 2 ? "__main__" : "lib" };

	usage_add(&usage, trace, filter, false);
	usage_sort(&usage);
	usage_print(out, &usage, variant % (VIEW_CSV + 1), 0);
	usage_free(&usage);
}

/* What waits.h promises must hold for any trace. */
static void check_waits(const struct waits *waits)
{
	for (size_t i = 0; i < waits->trace->threads.count; i++) {
		uint64_t time = waits->threads[i].start;

		array_for_each(wait, &waits->threads[i].list) {
			REQUIRE(wait->start >= time && wait->off &&
				wait->off <= wait->end - wait->start);
			REQUIRE(wait->woken <= wait->end && wait->end <= waits->threads[i].end);
			time = wait->end;
		}
	}
}

static void print_waits(struct output *out, struct trace *trace, const struct filter *filter,
			size_t variant)
{
	struct waits *waits = waits_load(trace);
	const struct whatif_question question = { .region = variant % 8 < 4 ? NULL : "f",
						  .top = 2 };
	struct whatif whatif;
	struct error error;

	if (!waits)
		return;
	check_waits(waits);
	waits_print(out, waits, filter, &(struct waits_options){ .critical_path = variant & 2 },
		    variant % 2);
	if (whatif_answer(&whatif, waits, &question, &error)) {
		REQUIRE(whatif.baseline.time <= whatif.measured.time);
		whatif_print(out, trace, &question, &whatif, variant % 2);
		whatif_free(&whatif);
	}
	waits_free(waits);
}

/* A function's lines can have no more time than the function. */
static void print_lines(struct output *out, struct trace *trace, const struct filter *filter,
			size_t variant)
{
	AUTO_FREE number_array functions = { 0 };
	AUTO(lines_free) struct listings listings = { 0 };

	while (functions.count < trace->functions.count && functions.count < 8) {
		uint32_t function = (uint32_t)functions.count;

		*array_add(&functions) = function;
	}
	lines_collect(&listings, trace, filter, &functions);
	array_for_each(listing, &listings.all) {
		uint64_t placed = 0;

		array_for_each(line, &listing->lines)
			placed += line->total.time;
		REQUIRE(placed <= listing->total.time || listings.threshold || !listing->has_lines);
	}
	annotate_print(out, trace, &listings, listings.all.count, variant % 2);
}

static void print_summary(struct output *out, struct trace *trace, const struct filter *filter,
			  size_t variant)
{
	static const enum view_format formats[] = { VIEW_TEXT, VIEW_JSON, VIEW_MARKDOWN };
	AUTO(summary_free) struct summary summary = { 0 };

	summary_collect(&summary, trace, filter, NULL);
	summary_print(out, &summary, formats[variant % COUNT_OF(formats)]);
	out->columns = 0;
}

static void print_on_terminal(struct output *out, struct trace *trace, const struct filter *filter,
			      size_t choice)
{
	AUTO(stats_free) struct stats stats = { 0 };
	AUTO(tree_free) struct tree tree = { 0 };
	struct import_findings findings;

	out->columns = 1 + 2 * choice;
	imports_collect(&stats, &findings, trace, filter, NULL);
	report_print(out, trace, &stats, VIEW_TEXT, 0);
	graph_collect(&tree, trace, filter,
		      &(struct graph_options){ .fold_recursion = choice % 2 });
	graph_print(out, trace, &tree, (struct graph_style){ .min_share = GRAPH_ANY_SHARE });
	out->columns = 0;
}

static void print_stacks_and_top(struct output *out, struct trace *trace, size_t choice)
{
	AUTO(stacks_free) struct stacks stacks = { 0 };
	AUTO(activity_free) struct activity activity = { 0 };
	enum view_format format = choice % 2 ? VIEW_JSON : VIEW_TEXT;
	const struct filter filter = { 0 };

	for (size_t step = 1; step <= 2; step++)
		activity_read(&activity, trace, &filter,
			      trace->recording->origin + (step << choice % 32));
	top_print(out, &activity,
		  &(struct top_view){ .format = format, .command = trace->command });
	stacks_of_trace(&stacks, trace, &filter);
	stacks_print(out, &stacks, format);
}

/* One command for each input keeps the runs short. */
static void print(struct trace *trace, const struct filter *filter, const struct options *options)
{
	static struct output out;
	size_t choice = options->flags >> 2;
	const struct replay_options replay = { .source = true, .timestamps = choice / 8 % 2 };
	size_t variant = choice / 4;
	struct stats stats;

	out.fd = out.fd ? out.fd : open("/dev/null", O_WRONLY | O_CLOEXEC);
	if (options->command % 3) {
		(options->command % 3 == 1 ? print_export : print_usage)(&out, trace, filter,
									 choice);
	} else if (choice % 4 == 0) {
		(variant % 2 ? replay_json : replay_text)(&out, trace, filter, &replay);
	} else if (choice % 4 == 1) {
		info_print(&out, trace, filter, variant % 2 ? VIEW_JSON : VIEW_TEXT);
	} else {
		stats_collect_with_bytes(
			&stats, trace, filter,
			choice % 2 ? variant / 3 % (STATS_BY_HOST + 1) : STATS_BY_FUNCTION, NULL);
		elapsed_add(&stats, trace, filter);
		stats_sort(&stats, STATS_SELF);
		report_print(&out, trace, &stats, variant % (VIEW_CSV + 1), 0);
		stats_free(&stats);
	}
	if (trace->sites.count) {
		stats_collect(&stats, trace, filter, STATS_BY_LINE, NULL);
		stats_sort(&stats, STATS_NAME);
		report_print(&out, trace, &stats, variant % (VIEW_CSV + 1), 0);
		stats_free(&stats);
	}
	if (!filter->awaits)
		print_waits(&out, trace, filter, choice);
	print_lines(&out, trace, filter, choice);
	print_summary(&out, trace, filter, choice);
	print_slowest(&out, trace, filter, choice);
	print_on_terminal(&out, trace, filter, choice);
	print_stacks_and_top(&out, trace, choice);
	output_flush(&out);
	REQUIRE(!out.error);
}

/* Sampled frames change no traced total, and add only what is unattributed. */
static void check_samples(struct trace *trace, const struct filter *filter, bool all_frames)
{
	if (!trace->stack_sampling.period)
		return;

	AUTO(tree_free) struct tree plain = { 0 };
	AUTO(tree_free) struct tree tree = { 0 };

	tree_collect(&plain, trace, filter);
	sampled_load(trace, all_frames);
	tree_collect(&tree, trace, filter);
	REQUIRE(tree_self_time(&tree) - tree_self_time(&plain) ==
		tree.nodes.items[TREE_ROOT].total - plain.nodes.items[TREE_ROOT].total);
	for (size_t i = 1; i < plain.nodes.count; i++)
		REQUIRE(tree.nodes.items[i].total == plain.nodes.items[i].total &&
			tree.nodes.items[i].self <= plain.nodes.items[i].self);
}

static void check_heap(struct trace *trace, const struct filter *filter)
{
	heap_load(trace, filter);
	if (!trace->heap)
		return;

	AUTO(rules_free) struct rules rules = { 0 };
	AUTO(spending_free) struct spending spending = { 0 };
	AUTO(comparison_free) struct comparison comparison;
	struct tree trees[WEIGHTS];

	graph_collect_bytes(trees, trace, filter,
			    &(struct graph_options){ .fold_recursion = true });
	for (enum weight weight = WEIGHT_ALLOCATED; weight < WEIGHTS; weight++)
		tree_free(&trees[weight]);
	comparison_init(&comparison);
	REQUIRE(rules_add(&rules, "budget", "* 1B under [fg]", &(struct error){ 0 }));
	byte_budgets_collect(&spending, &rules, &comparison, trace, filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct options options = { 0 };
	struct error error;

	write_trace(data, size, &options);

	struct filter filter = filter_of(&options);
	struct trace *trace = trace_open(DIRECTORY, &error);

	if (!trace)
		return 0;
	trace->sharing = (struct sharing){ .cores = 1 + size % 2, .words = 1 };
	if (filter_prepare(&filter, trace, &error)) {
		bool is_logical = logical_is_of_use(trace) && logical_load(trace, &error);

		check_walk(trace, &filter);
		check_budgets(trace, &filter);
		if (is_logical)
			check_logical_walk(trace, filter);
		filter.awaits = is_logical && size % 3 == 0;
		check_samples(trace, &filter, size % 5 == 0);
		check_heap(trace, &filter);
		print(trace, &filter, &options);
		sampled_free(trace);
	}
	trace_close(trace);
	return 0;
}
