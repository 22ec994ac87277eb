#include "cmds/top_feed.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmds/times.h"
#include "utils/base/file.h"
#include "utils/record/datadir.h"
#include "utils/record/header.h"
#include "utils/record/launch.h"
#include "utils/trace/dropped.h"
#include "utils/trace/processes.h"

#define MILLISECOND 1000000u

/* An event is in its ring a little after the time that it has. */
#define LAG (5ul * MILLISECOND)

#define POLL_MICROSECONDS 10000
#define POLLS_FOR_A_PROCESS 100
#define HELD_OUTPUT_SIZE (32ul << 10)

static void *listen_to_program(void *context)
{
	struct top_feed *feed = context;
	char bytes[4096];

	for (ssize_t size;
	     (size = TEMP_FAILURE_RETRY(read(feed->pipe, bytes, sizeof(bytes)))) > 0;) {
		pthread_mutex_lock(&feed->lock);
		array_append(&feed->output, bytes, (size_t)size);
		if (feed->output.count > 2 * HELD_OUTPUT_SIZE) {
			memmove(feed->output.items,
				feed->output.items + feed->output.count - HELD_OUTPUT_SIZE,
				HELD_OUTPUT_SIZE);
			feed->output.count = HELD_OUTPUT_SIZE;
		}
		pthread_mutex_unlock(&feed->lock);
	}
	return NULL;
}

/* In the child, which cleans up if top is killed. `output` is the pipe, or -1. */
static int be_recorder(struct settings *settings, int output)
{
	pid_t top = getppid();
	int wait_status = 0;

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (output >= 0) {
		AUTO_CLOSE int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

		dup2(null, STDIN_FILENO);
		dup2(output, STDERR_FILENO);
	}
	dup2(STDERR_FILENO, STDOUT_FILENO);

	int status = record_program(settings, true, &wait_status);

	if (getppid() != top)
		datadir_remove(settings->directory);
	return status ? status : launch_end_like(wait_status);
}

bool top_feed_record(struct top_feed *feed, bool holds_output, struct error *error)
{
	int ends[2] = { -1, -1 };

	feed->directory = command_make_temporary("top", error);
	if (!feed->directory)
		return false;
	feed->settings->directory = feed->directory;
	if (holds_output && pipe2(ends, O_CLOEXEC) != 0)
		return error_set(error, "cannot make a pipe: %s", strerror(errno));

	pid_t child = fork();

	if (child == 0)
		_exit(be_recorder(feed->settings, ends[1]));
	file_close_at(&ends[1]);
	if (child < 0)
		return error_set(error, "cannot start the recorder: %s", strerror(errno));
	feed->recorder = child;
	feed->pipe = ends[0];

	int cause =
		holds_output ? pthread_create(&feed->listener, NULL, listen_to_program, feed) : 0;

	return !cause || error_set(error, "cannot start a thread: %s", strerror(cause));
}

static bool has_recorder_ended(struct top_feed *feed)
{
	if (feed->recorder && waitpid(feed->recorder, &feed->status, WNOHANG) != 0)
		feed->recorder = 0;
	return feed->directory && !feed->recorder;
}

bool top_feed_begin(struct top_feed *feed, struct error *error)
{
	AUTO(trace_close_at) struct trace *trace = NULL;

	for (int polls = 0;; polls++) {
		bool is_last = !feed->recorder || has_recorder_ended(feed);

		trace = trace_open_with(feed->settings->directory, NULL, error);
		if (is_last || (trace && (trace->processes.count || polls >= POLLS_FOR_A_PROCESS)))
			break;
		trace_close_at(&trace);
		usleep(POLL_MICROSECONDS);
	}
	if (!trace)
		return false;
	feed->view.command = intern_string(&feed->activity.strings, trace->command);
	feed->due = header_read_clock(CLOCK_MONOTONIC) + (feed->directory ? feed->interval : 0);

	/* Of a recording that was there before, the first table has the interval that has just
	 * passed. */
	if (trace->is_live && !feed->directory) {
		uint64_t now =
			header_read_ticks(&(struct header){ .source = trace->recording->clock });

		feed->activity.read_until =
			now - MIN(now, recording_ticks_in(trace->recording, feed->interval + LAG));
	}
	return true;
}

int top_feed_time_left(struct top_feed *feed)
{
	uint64_t now = header_read_clock(CLOCK_MONOTONIC);

	return now >= feed->due || has_recorder_ended(feed)
		       ? 0
		       : (int)MIN((feed->due - now) / MILLISECOND + 1, INT_MAX);
}

/* The first that is not the very way in which the trace is recorded. */
static const char *find_gap(struct top_feed *feed, const struct trace *trace)
{
	array_for_each(gap, &trace->gaps)
		if (strcmp(gap->reason, DROPPED_REASON) != 0 &&
		    strcmp(gap->reason, TRACE_LIVE_REASON) != 0)
			return intern_string(&feed->activity.strings, gap->reason);
	return NULL;
}

bool top_feed_read(struct top_feed *feed, struct error *error)
{
	struct clock_sample before =
		header_sample_clock(&(struct header){ .source = CLOCK_SOURCE_COUNTER });
	AUTO(trace_close_at)
	struct trace *trace = trace_open_with(feed->settings->directory, NULL, error);
	struct filter *filter = &feed->settings->filter;

	if (!trace || !filter_prepare(filter, trace, error))
		return false;

	uint64_t now =
		trace->recording->clock == CLOCK_SOURCE_COUNTER ? before.ticks : before.monotonic;

	trace_extend(trace, now);

	const struct process *last = processes_last(trace);

	filter->is_net = times_wants_net(feed->settings) && trace->has_weights;
	activity_read(&feed->activity, trace, filter,
		      trace->is_live ? now - recording_ticks_in(trace->recording, LAG)
		      : last	     ? last->end
				     : 0);
	feed->view.gap = find_gap(feed, trace);
	feed->has_ended = !trace->is_live;
	feed->due = before.monotonic + feed->interval;
	return true;
}

char *top_feed_last_lines(struct top_feed *feed, size_t count)
{
	pthread_mutex_lock(&feed->lock);

	const char *text = feed->output.count ? feed->output.items : "";
	size_t end = feed->output.count, start;

	end -= end && text[end - 1] == '\n';
	for (start = end; start && (text[start - 1] != '\n' || --count);)
		start--;

	char *lines = memory_format("%.*s", (int)(end - start), text + start);

	pthread_mutex_unlock(&feed->lock);
	return lines;
}

/* A daemon that the program has left behind may keep the pipe open. */
static void write_held_output(struct top_feed *feed)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	if (pthread_timedjoin_np(feed->listener, NULL, &deadline) != 0) {
		pthread_cancel(feed->listener);
		pthread_join(feed->listener, NULL);
	}
	file_write(STDERR_FILENO, feed->output.items, feed->output.count);
	free(feed->output.items);
}

static void warn_of_unused_filters(const struct settings *settings)
{
	struct error error;
	AUTO(trace_close_at) struct trace *trace = trace_open(settings->directory, &error);

	if (trace)
		filter_find_unused(&settings->filter, trace, command_say);
}

void top_feed_end(struct top_feed *feed)
{
	/* Each signal that interrupts the wait is another request to end. */
	for (bool must_ask = !feed->has_ended; feed->recorder; must_ask = true) {
		if (must_ask)
			kill(feed->recorder, SIGTERM);
		if (waitpid(feed->recorder, &feed->status, 0) >= 0 || errno != EINTR)
			feed->recorder = 0;
	}
	if (feed->listener)
		write_held_output(feed);
	if (feed->view.command)
		warn_of_unused_filters(feed->settings);
	if (feed->directory)
		datadir_remove(feed->directory);
	free(feed->directory);
}
