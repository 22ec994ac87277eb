#include "utils/record/stack_sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/record/background.h"
#include "utils/record/copy.h"
#include "utils/record/family.h"
#include "utils/sampling/store.h"

/* In nanoseconds. A new library must be opened soon, and the end of a pause noticed sooner. */
#define LONGEST_NAP 25000000u
#define PAUSED_NAP 10000000u
#define SHORTEST_NAP 200000u
#define FLUSH_INTERVAL 500000000u

/* A sample has a large block of its own, so even an empty stack takes a page. */
#define MAX_QUEUED ((size_t)256 << 20)
#define SAMPLE_OVERHEAD 4096

struct stack_sampler {
	struct stack_sampler_setup setup;
	pid_t pid;
	struct rlimit descriptors; /* as xtrace was given it */
	pthread_t threads[2];
	size_t thread_count;
	_Atomic uint64_t size;
	_Atomic bool has_started_process; /* which records even while the others are paused */

	/* This lock guards what follows it. */
	pthread_mutex_t feed_lock;
	pthread_cond_t has_work;
	pthread_cond_t has_to_stop;
	struct feed feed;
	feed_events queue;
	size_t queued_size;
	bool is_on;
	bool is_to_stop;

	/* Likewise. Take it before the other. */
	pthread_mutex_t work_lock;
	struct tasks tasks;
	struct stack stack;
	struct store store;
	struct clock_sample anchors[2]; /* the second is from before the queue's events */
	uint64_t next_flush;
	uint64_t taken;
};

/* Drops the samples that there is no room for. */
static void collect(struct stack_sampler *sampler)
{
	feed_events *queue = &sampler->queue;
	size_t kept = queue->count;
	const struct control *control = sampler->setup.control;
	bool is_on = !(sampler->has_started_process ? control->halted : control->paused);

	if (is_on != sampler->is_on)
		feed_enable(&sampler->feed, is_on);
	sampler->is_on = is_on;
	feed_read(&sampler->feed, header_read_clock(CLOCK_MONOTONIC), queue);
	for (size_t i = kept; i < queue->count; i++) {
		struct feed_event *event = queue->items[i];

		if (event->kind == FEED_SAMPLE && sampler->queued_size > MAX_QUEUED) {
			sampler->feed.lost++;
			feed_release(&sampler->feed, event);
		} else {
			sampler->queued_size +=
				event->size +
				(event->kind == FEED_SAMPLE ? SAMPLE_OVERHEAD : sizeof(*event));
			queue->items[kept++] = event;
		}
	}
	queue->count = kept;
}

static void *run_collector(void *argument)
{
	struct stack_sampler *sampler = argument;
	uint64_t usual_nap = MAX(MIN(feed_capacity(&sampler->feed) / 4, LONGEST_NAP), SHORTEST_NAP);

	pthread_mutex_lock(&sampler->feed_lock);
	while (!sampler->is_to_stop) {
		collect(sampler);

		uint64_t end = header_read_clock(CLOCK_MONOTONIC) +
			       (sampler->is_on ? usual_nap : MIN(usual_nap, PAUSED_NAP));

		if (sampler->queue.count)
			pthread_cond_signal(&sampler->has_work);
		pthread_cond_timedwait(
			&sampler->has_to_stop, &sampler->feed_lock,
			&(struct timespec){ (time_t)(end / 1000000000), (long)(end % 1000000000) });
	}
	pthread_mutex_unlock(&sampler->feed_lock);
	return NULL;
}

/* A thread that began while the feed was being opened may have inherited events and got its own. */
static bool is_repeated(const struct feed *feed, struct task *task, uint32_t origin)
{
	if (!task->origin)
		task->origin =
			intern_find(&feed->tids, &task->tid, sizeof(task->tid)) == INTERN_ABSENT
				? origin
				: task->tid;
	return origin != task->origin;
}

static bool is_recorded(const struct control *control, const struct task_image *image,
			uint64_t ticks)
{
	bool is_paused = image->is_started ? control->halted : control->paused;

	return !image->is_helper && !image->is_stopped &&
	       !(is_paused && ticks > control->paused_at);
}

static void take(struct stack_sampler *sampler, const struct feed_event *event,
		 struct clock_sample now)
{
	const struct control *control = sampler->setup.control;
	struct task *task = tasks_take(&sampler->tasks, event);
	uint64_t ticks = header_ticks_between(sampler->anchors[0], now, event->time);

	if (!task)
		return;
	if (task->image->is_started)
		sampler->has_started_process = true;
	store_update(&sampler->store, task);
	if (event->kind != FEED_SAMPLE || !is_recorded(control, task->image, ticks) ||
	    is_repeated(&sampler->feed, task, event->sample.origin))
		return;
	stack_unwind(&sampler->tasks, task->image, event, &sampler->stack);

	/* The runtime makes processes of its own, as to start xtrace-helper. */
	if (sampler->stack.flags & STACK_IN_RUNTIME && !task->image->log)
		return;
	store_add(&sampler->store, task, ticks, &sampler->stack);
	sampler->taken++;
}

/* Call with the work lock. With `is_thorough`, it stores all that the kernel has. */
static void work(struct stack_sampler *sampler, bool is_thorough)
{
	pthread_mutex_lock(&sampler->feed_lock);
	if (is_thorough)
		collect(sampler);

	AUTO_FREE feed_events events = sampler->queue;

	sampler->queue = (feed_events){ 0 };
	sampler->queued_size = 0;
	pthread_mutex_unlock(&sampler->feed_lock);

	struct clock_sample now = header_sample_clock(sampler->setup.header);

	sampler->tasks.objects.round++;
	array_for_each(event, &events)
		take(sampler, *event, now);
	pthread_mutex_lock(&sampler->feed_lock);
	array_for_each(event, &events)
		feed_release(&sampler->feed, *event);
	pthread_mutex_unlock(&sampler->feed_lock);
	if (is_thorough || now.monotonic >= sampler->next_flush) {
		store_flush(&sampler->store);
		sampler->next_flush = now.monotonic + FLUSH_INTERVAL;
		sampler->anchors[0] = sampler->anchors[1];
		sampler->anchors[1] = now;
	}
	sampler->size = store_size(&sampler->store);
}

static bool wait_for_work(struct stack_sampler *sampler)
{
	pthread_mutex_lock(&sampler->feed_lock);
	while (!sampler->queue.count && !sampler->is_to_stop)
		pthread_cond_wait(&sampler->has_work, &sampler->feed_lock);

	bool goes_on = !sampler->is_to_stop;

	pthread_mutex_unlock(&sampler->feed_lock);
	return goes_on;
}

static void *run_worker(void *argument)
{
	struct stack_sampler *sampler = argument;

	while (wait_for_work(sampler)) {
		pthread_mutex_lock(&sampler->work_lock);
		work(sampler, false);
		pthread_mutex_unlock(&sampler->work_lock);
	}
	return NULL;
}

static void stop_threads(struct stack_sampler *sampler)
{
	pthread_mutex_lock(&sampler->feed_lock);
	sampler->is_to_stop = true;
	pthread_cond_signal(&sampler->has_work);
	pthread_cond_signal(&sampler->has_to_stop);
	pthread_mutex_unlock(&sampler->feed_lock);
	while (sampler->thread_count)
		pthread_join(sampler->threads[--sampler->thread_count], NULL);
}

static bool start_threads(struct stack_sampler *sampler, struct error *error)
{
	void *(*const functions[])(void *) = { run_collector, run_worker };
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&sampler->has_to_stop, &attributes);
	for (size_t i = 0; i < COUNT_OF(functions); i++, sampler->thread_count++)
		if (!background_start(&sampler->threads[i], functions[i], sampler))
			return error_set(error, "xtrace cannot start a thread");
	return true;
}

/* The program has been forked by now, so it keeps the limit that it was given. */
static void allow_many_descriptors(struct stack_sampler *sampler)
{
	getrlimit(RLIMIT_NOFILE, &sampler->descriptors);

	rlim_t most = sampler->descriptors.rlim_max;

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
	sampler->tasks.objects.spare_descriptors = most / 2;
}

static bool watch_running(struct stack_sampler *sampler, struct error *error)
{
	AUTO_FREE number_array generation = { 0 };

	*array_add(&generation) = (uint32_t)sampler->pid;
	while (generation.count) {
		number_array parents = generation;

		array_for_each(pid, &parents) {
			/* A child that is out of reach cannot be recorded, and has its gap. */
			if (!feed_watch(&sampler->feed, (pid_t)*pid, false, error) &&
			    (pid_t)*pid == sampler->pid)
				return false;
			tasks_add_running(&sampler->tasks, *pid);
		}
		generation = sampler->setup.options->children
				     ? family_children(parents.items, parents.count)
				     : (number_array){ 0 };
		free(parents.items);
	}
	return true;
}

static bool watch(struct stack_sampler *sampler, struct error *error)
{
	if (record_is_block(sampler->setup.options)) {
		if (!watch_running(sampler, error))
			return false;
		collect(sampler);
		return true;
	}
	sampler->is_on = !sampler->setup.control->paused;
	return feed_watch(&sampler->feed, sampler->pid, sampler->is_on, error);
}

static void add_sampling(const struct stack_sampler *sampler, struct header *header, uint64_t size)
{
	struct log_record record = { .type = LOG_STACK_SAMPLING };

	record.numbers[STACK_SAMPLING_PERIOD] = sampler->feed.period;
	record.numbers[STACK_SAMPLING_HAS_KERNEL] = sampler->feed.has_kernel;
	record.numbers[STACK_SAMPLING_SIZE] = size;
	header_append(header, &record);
}

/* Takes a malloc'd reason. The control file counts the gaps of the trace, but not a snapshot's. */
static void add_gap(const struct stack_sampler *sampler, struct header *header, char *reason)
{
	struct log_record record = { .type = LOG_GAP, .numbers[GAP_OF_SAMPLES] = true };

	record.strings[GAP_REASON] = log_text(reason);
	header_append(header, &record);
	if (header == sampler->setup.header)
		sampler->setup.control->gaps++;
	free(reason);
}

struct stack_sampler *stack_sampler_start(const struct stack_sampler_setup *setup, pid_t pid)
{
	const struct record_options *options = setup->options;

	if (!options->sample_rate)
		return NULL;

	struct stack_sampler *sampler = memory_zeroed(1, sizeof(*sampler));
	struct error error;

	*sampler = (struct stack_sampler){
		.setup = *setup,
		.pid = pid,
		.feed_lock = PTHREAD_MUTEX_INITIALIZER,
		.work_lock = PTHREAD_MUTEX_INITIALIZER,
		.has_work = PTHREAD_COND_INITIALIZER,
		.has_to_stop = PTHREAD_COND_INITIALIZER,
		.feed = { .period = 1000000000 / options->sample_rate,
			  .run_name = path_base(setup->datadir->run) },
		.tasks = { .helper = setup->install->helper,
			   .objects = { .runtime = setup->install->runtime } },
		.anchors = { setup->header->first, setup->header->first },
	};
	allow_many_descriptors(sampler);
	if (watch(sampler, &error) &&
	    store_open(&sampler->store, setup->datadir->path, setup->datadir->run,
		       options->keep_last / STACK_SAMPLER_SHARE, &error) &&
	    start_threads(sampler, &error)) {
		add_sampling(sampler, setup->header, 0);
		return sampler;
	}
	add_gap(sampler, setup->header,
		memory_format("there are no stack samples: %s", error.text));
	stack_sampler_free(sampler);
	return NULL;
}

uint64_t stack_sampler_size(const struct stack_sampler *sampler)
{
	return sampler ? sampler->size : 0;
}

/* Call with both locks, or once the threads have ended. */
static void describe(const struct stack_sampler *sampler, struct header *header)
{
	const struct feed *feed = &sampler->feed;
	struct log_record dropped = { .type = LOG_GAP };

	add_sampling(sampler, header, sampler->size);
	if (feed->lost || feed_may_have_lost(feed)) {
		AUTO_FREE char *amount =
			feed_may_have_lost(feed)
				? memory_string("some stack samples may have been")
				: memory_format("%" PRIu64 " of %" PRIu64 " stack samples were",
						feed->lost, feed->lost + sampler->taken);

		add_gap(sampler, header,
			memory_format("%s lost, as the recorder fell behind; give --sample a lower "
				      "rate, or raise ulimit -l for larger buffers",
				      amount));
	}
	if (feed->was_throttled)
		add_gap(sampler, header,
			memory_string("the kernel skipped some stack samples; give --sample a rate "
				      "well below kernel.perf_event_max_sample_rate"));
	if (sampler->store.error)
		add_gap(sampler, header,
			memory_format("the later stack samples could not be stored: %s",
				      strerror(sampler->store.error)));
	dropped.numbers[GAP_REQUESTED] = true;
	dropped.strings[GAP_REASON] = log_text("--keep-last has dropped the oldest stack samples");
	if (sampler->store.has_dropped)
		header_append(header, &dropped);
}

bool stack_sampler_copy(struct stack_sampler *sampler, const char *directory, struct header *header)
{
	if (!sampler)
		return true;
	pthread_mutex_lock(&sampler->work_lock);
	work(sampler, true);

	AUTO_CLOSE int copy =
		copy_file(sampler->setup.datadir->path, directory, LAYOUT_STACK_SAMPLES);
	int cause = errno;

	pthread_mutex_lock(&sampler->feed_lock);
	describe(sampler, header);
	pthread_mutex_unlock(&sampler->feed_lock);
	pthread_mutex_unlock(&sampler->work_lock);
	errno = cause;
	return copy >= 0;
}

void stack_sampler_stop(struct stack_sampler *sampler)
{
	if (!sampler)
		return;
	feed_enable(&sampler->feed, false);
	stop_threads(sampler);
	work(sampler, true);
}

void stack_sampler_finish(struct stack_sampler *sampler)
{
	if (sampler)
		describe(sampler, sampler->setup.header);
}

void stack_sampler_free(struct stack_sampler *sampler)
{
	if (!sampler)
		return;
	stop_threads(sampler);
	array_for_each(event, &sampler->queue)
		feed_release(&sampler->feed, *event);
	free(sampler->queue.items);
	free(sampler->stack.functions.items);
	feed_close(&sampler->feed);
	tasks_free(&sampler->tasks);
	store_close(&sampler->store);
	if (!record_is_block(sampler->setup.options))
		setrlimit(RLIMIT_NOFILE, &sampler->descriptors);
	free(sampler);
}
