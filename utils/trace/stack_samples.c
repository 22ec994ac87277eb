#include "utils/trace/stack_samples.h"

#include <sys/param.h>

#include "utils/base/file.h"
#include "utils/base/map.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/format/varint.h"
#include "utils/trace/processes.h"

/* A thread as the file has it. */
struct keyed_thread {
	struct sampled_thread sampled;
	uint32_t ring;
	uint32_t inner_tid;
};

struct loader {
	struct trace *trace;
	const struct recording *recording; /* the one in hand */
	struct stack_samples *result;
	struct intern function_keys;
	struct intern stack_keys;
	MAP(struct keyed_thread) threads; /* by key */

	/* Indexes in the result, by the segment's numbers. */
	number_array functions;
	number_array stacks;
};

static void begin_segment(struct loader *loader)
{
	loader->functions.count = loader->stacks.count = 0;
	array_add(&loader->functions);
	array_add(&loader->stacks);
}

static void take_function(struct loader *loader, const struct log_record *record)
{
	struct intern *strings = &loader->trace->strings;
	const char *key[] = { intern_string(strings, record->strings[STACK_FUNCTION_NAME].text),
			      intern_string(strings, record->strings[STACK_FUNCTION_BINARY].text) };
	uint32_t index = intern_add(&loader->function_keys, key, sizeof(key));

	if (index == loader->result->functions.count)
		*array_add(&loader->result->functions) =
			(struct sampled_function){ key[0], key[1], path_base(key[1]),
						   MIN(record->numbers[STACK_FUNCTION_NAMING],
						       STACK_NAMED_AS_JIT) };
	*array_add(&loader->functions) = index;
}

static void take_thread(struct loader *loader, const struct log_record *record)
{
	const uint64_t *numbers = record->numbers;
	const uint64_t key[] = { numbers[STACK_THREAD_KEY], loader->recording->index };
	struct keyed_thread *thread = map_at(&loader->threads, key, sizeof(key));

	thread->inner_tid = (uint32_t)numbers[STACK_THREAD_INNER_TID];
	thread->ring = numbers[STACK_THREAD_RING] ? loader->recording->thread_base +
							    (uint32_t)numbers[STACK_THREAD_RING]
						  : 0;
	thread->sampled.recording = loader->recording;
	thread->sampled.process = processes_find_stored(loader->trace, loader->recording,
							numbers[STACK_THREAD_PROCESS]);
	thread->sampled.pid = (int32_t)numbers[STACK_THREAD_PID];
	thread->sampled.tid = (int32_t)numbers[STACK_THREAD_TID];
	thread->sampled.name =
		intern_string(&loader->trace->strings, record->strings[STACK_THREAD_NAME].text);
}

static bool take_stacks(struct loader *loader, struct log_string bytes)
{
	const uint8_t *at = (const uint8_t *)bytes.text, *end = at + bytes.length;
	uint64_t caller, function;

	while (at < end) {
		if (!varint_take(&at, end, &caller) || !varint_take(&at, end, &function) ||
		    caller >= loader->stacks.count || !function ||
		    function >= loader->functions.count)
			return false;

		struct sampled_stack stack = { loader->stacks.items[caller],
					       loader->functions.items[function], 0 };

		stack.depth = loader->result->stacks.items[stack.caller].depth + 1;
		if (stack.depth > STACK_SAMPLE_MAX_DEPTH)
			return false;

		uint32_t index = 1 + intern_add(&loader->stack_keys, &stack, sizeof(stack));

		*array_at(&loader->result->stacks, index) = stack;
		*array_add(&loader->stacks) = index;
	}
	return true;
}

static bool take_samples(struct loader *loader, struct log_string bytes)
{
	const uint8_t *at = (const uint8_t *)bytes.text, *end = at + bytes.length;
	uint64_t step, key[2] = { 0, loader->recording->index }, stack, flags;

	for (uint64_t ticks = 0; at < end;) {
		if (!varint_take(&at, end, &step) || !varint_take(&at, end, key) ||
		    !varint_take(&at, end, &stack) || !varint_take(&at, end, &flags))
			return false;

		struct keyed_thread *thread = map_find(&loader->threads, key, sizeof(key));

		if (!thread || stack >= loader->stacks.count)
			return false;
		ticks += varint_unzigzag(step);
		*array_add(&thread->sampled.samples) = (struct stack_sample){
			.ticks = ticks,
			.cpu = (uint32_t)loader->recording->stack_period,
			.stack = loader->stacks.items[stack],
			.end = (uint8_t)MIN(flags & STACK_END_MASK, STACK_IS_CUT_OFF),
			.in_kernel = flags & STACK_IN_KERNEL,
			.in_runtime = flags & STACK_IN_RUNTIME,
		};
	}
	return true;
}

static bool take_record(struct loader *loader, const struct log_record *record)
{
	if (record->type == LOG_STACK_SEGMENT)
		begin_segment(loader);
	else if (record->type == LOG_STACK_FUNCTION)
		take_function(loader, record);
	else if (record->type == LOG_STACK_THREAD)
		take_thread(loader, record);
	else if (record->type == LOG_STACK_SAMPLES)
		return take_stacks(loader, record->strings[STACK_SAMPLES_STACKS]) &&
		       take_samples(loader, record->strings[STACK_SAMPLES_SAMPLES]);
	return true;
}

static void read_file(struct loader *loader)
{
	struct trace *trace = loader->trace;
	AUTO_FREE char *path =
		memory_format("%s/" LAYOUT_STACK_SAMPLES, loader->recording->directory);
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;
	bool is_whole = log_file_open(&file, path);

	begin_segment(loader);
	while (is_whole && log_file_next(&file, &record))
		is_whole = take_record(loader, &record);
	if (!trace->is_live &&
	    (!is_whole || file.offset < MAX(file.size, loader->recording->stack_samples_size)))
		gaps_put(&trace->gaps,
			 (struct gap){ .reason = "some stack samples are missing, because their "
						 "file is damaged or lost",
				       .is_of_samples = true });
}

struct matcher {
	const struct trace *trace;
	MAP(const struct thread *) by_number;
	MAP(const struct thread *) by_tid; /* with the number of its process */
};

static void index_threads(struct matcher *matcher)
{
	const struct trace *trace = matcher->trace;

	array_for_each(thread, &trace->threads) {
		const struct thread_identity *identity = &thread->identity;

		*map_at(&matcher->by_number, &identity->number, sizeof(uint32_t)) = thread;

		const uint32_t key[] = { identity->process, (uint32_t)identity->tid };
		const struct thread **first = map_at(&matcher->by_tid, key, sizeof(key));

		*first = *first ? *first : thread;
	}
}

/* The ring is the last resort, since one thread may map a ring for another. */
static const struct thread *find_traced(const struct matcher *matcher,
					const struct keyed_thread *keyed)
{
	const struct process *process = keyed->sampled.process;
	uint32_t tid = keyed->inner_tid ? keyed->inner_tid : (uint32_t)keyed->sampled.tid;
	const struct thread **found = NULL;

	if (process && (keyed->inner_tid || !process->is_nested)) {
		const uint32_t key[] = { process->number, tid };

		found = map_find(&matcher->by_tid, key, sizeof(key));
	}
	if (!found && !(process && keyed->inner_tid))
		found = map_find(&matcher->by_number, &keyed->ring, sizeof(uint32_t));
	return found ? *found : NULL;
}

/* Perf events begin before a block does, and --keep-last drops events and samples separately. */
static void keep_recorded(const struct trace *trace, struct sampled_thread *sampled)
{
	uint64_t from = trace->is_cut ? sampled->recording->origin : 0;
	uint64_t to = sampled->recording->end ? sampled->recording->end : UINT64_MAX;
	size_t kept = 0;

	if (trace->is_in_process)
		from = MAX(from,
			   sampled->process ? sampled->process->start : sampled->recording->origin);
	if (sampled->process && sampled->process->has_left)
		to = MIN(to, sampled->process->end);
	if (sampled->thread && sampled->thread->dropped)
		from = MAX(from, sampled->thread->first);
	array_for_each(sample, &sampled->samples)
		if (from <= sample->ticks && sample->ticks <= to)
			sampled->samples.items[kept++] = *sample;
	sampled->samples.count = kept;
}

static void gather_threads(struct loader *loader)
{
	struct matcher matcher = { .trace = loader->trace };
	struct stack_samples *result = loader->result;
	AUTO_FREE bool *is_taken = memory_zeroed(loader->trace->threads.count + 1, sizeof(bool));

	index_threads(&matcher);
	array_for_each(keyed, &loader->threads) {
		const struct thread *thread = find_traced(&matcher, keyed);

		if (thread && keyed->sampled.samples.count &&
		    !is_taken[thread - loader->trace->threads.items]) {
			is_taken[thread - loader->trace->threads.items] = true;
			keyed->sampled.thread = thread;
			keyed->sampled.process = thread->process;
		}
		array_sort_by(&keyed->sampled.samples, ticks);
		keep_recorded(loader->trace, &keyed->sampled);
		if (keyed->sampled.samples.count)
			*array_add(&result->threads) = keyed->sampled;
		else
			free(keyed->sampled.samples.items);
	}
	map_free(&matcher.by_number);
	map_free(&matcher.by_tid);
}

struct stack_samples *stack_samples_load(struct trace *trace)
{
	struct loader loader = { .trace = trace,
				 .result = memory_zeroed(1, sizeof(struct stack_samples)) };

	array_add(&loader.result->stacks);
	array_for_each(recording, &trace->recordings) {
		loader.recording = *recording;
		if (loader.recording->stack_period)
			read_file(&loader);
	}
	if (loader.threads.count)
		gather_threads(&loader);
	intern_free(&loader.function_keys);
	intern_free(&loader.stack_keys);
	map_free(&loader.threads);
	free(loader.functions.items);
	free(loader.stacks.items);
	return loader.result;
}

void stack_samples_free(struct stack_samples *samples)
{
	if (!samples)
		return;
	array_for_each(thread, &samples->threads)
		free(thread->samples.items);
	free(samples->threads.items);
	free(samples->stacks.items);
	free(samples->functions.items);
	free(samples);
}

uint32_t stack_samples_overlap(const struct stack_samples *samples, uint32_t stack,
			       const struct function *traced)
{
	if (traced->kind != FUNCTION_KIND_NATIVE)
		return 0;
	for (; stack; stack = samples->stacks.items[stack].caller) {
		const struct sampled_stack *inner = &samples->stacks.items[stack];
		const char *name = samples->functions.items[inner->function].name;

		/* A routine that R has registered has its symbol as its former name. */
		if (strcmp(name, traced->name) == 0 ||
		    (traced->former && strcmp(name, traced->former) == 0))
			return inner->depth;
	}
	return 0;
}
