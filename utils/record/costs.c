#include "utils/record/costs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/clock.h"
#include "utils/format/event.h"
#include "utils/format/layout.h"
#include "utils/record/recorder.h"

#define PATIENCE 2000 /* milliseconds, for each run */

#define EVENT_ROUNDS 9
#define ROUND_EVENTS 2048

/*
 * For 2.7 and later. A CPU's speed changes from one run to the next, so each time is taken in units
 * of one long call of C, which no hook slows. It prints the medians, as struct timings has them.
 */
static const char script[] =
	"import sys\n"
	"import time\n"
	"old = sys.version_info[0] < 3\n"
	"clock = time.clock if old else time.process_time\n"
	"lock = __import__('thread' if old else '_thread').allocate_lock()\n"
	"turns = range(2000)\n"
	"many = list(turns) * 10\n"
	"def add(a, b): return a + b\n"
	"class Item(object):\n"
	"    def __init__(self, n): self.n = add(n, 1)\n"
	"    def get(self): return add(self.n, 2)\n"
	"def items():\n"
	"    for i in turns: yield Item(i)\n"
	"def python():\n"
	"    for item in items(): item.get()\n"
	"    return 5\n"
	"def native(table={1: 2}, text='a b'):\n"
	"    for i in turns: table.get(i); abs(i); text.split(); getattr(text, 'x', i)\n"
	"    return 4\n"
	"def sync():\n"
	"    for i in turns: lock.acquire(); lock.release()\n"
	"    return 2\n"
	"def unit():\n"
	"    max(many)\n"
	"    return 1\n"
	"def timed(work):\n"
	"    start = clock()\n"
	"    count = work() * len(turns)\n"
	"    return (clock() - start) / count\n"
	"rounds = []\n"
	"for i in range(11):\n"
	"    first = timed(unit)\n"
	"    rounds.append([first] + [timed(work) / first for work in (python, native, sync)])\n"
	"print(' '.join(repr(sorted(column)[5]) for column in zip(*rounds)))\n";

struct timings {
	double unit; /* in seconds */
	double python;
	double native;
	double sync; /* with the call that makes it */
};

/* With a `directory`, it is recorded there. No terminal, nor an xtrace around this, hears of it. */
static _Noreturn void run_script(const char *python, const struct record_options *given,
				 const char *directory, int answer)
{
	const char *words[] = { python, "-E", "-S", "-B", "-c", script, NULL };
	const struct record_options options = {
		.directory = directory,
		.hook = given->hook,
		.clock = given->clock,
		.no_libcall = given->no_libcall,
		.waits = true,
		.is_calibration = true,
		.arguments = { words, COUNT_OF(words) - 1, 0 },
	};
	struct record_result result;
	struct error error;

	setsid();
	dup2(answer, STDOUT_FILENO);

	int null = open("/dev/null", O_RDWR);

	if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0)
		_exit(STATUS_FAILED);
	unsetenv("LD_PRELOAD");
	setenv(LAYOUT_ENVIRONMENT, "", 1);

	/* With -c, modules are looked for in the working directory too. */
	if (chdir("/") != 0)
		_exit(STATUS_FAILED);
	if (directory)
		_exit(recorder_run(&options, &result, &error) || result.status || result.has_gaps ||
		      !result.calls);
	execv(python, (char *const *)words);
	_exit(STATUS_FAILED);
}

/* Reads until the pipe closes. False if that takes too long. */
static bool read_answer(int fd, char *text, size_t size)
{
	int64_t end = (int64_t)(header_read_clock(CLOCK_MONOTONIC) / 1000000) + PATIENCE;

	for (size_t used = 0; used + 1 < size;) {
		int64_t left = end - (int64_t)(header_read_clock(CLOCK_MONOTONIC) / 1000000);

		if (left <= 0)
			break;
		if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, (int)left) <= 0)
			continue;

		ssize_t count = read(fd, text + used, size - used - 1);

		if (count <= 0)
			return !count;
		used += (size_t)count;
	}
	return false;
}

static bool parse_timings(char *text, struct timings *timings)
{
	double *fields[] = { &timings->unit, &timings->python, &timings->native, &timings->sync };

	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		*fields[i] = strtod(text, &text);
		if (!(*fields[i] > 0 && *fields[i] < 1000))
			return false;
	}
	return true;
}

static bool time_script(const char *python, const struct record_options *options,
			const char *directory, struct timings *timings)
{
	char text[256] = "";
	int ends[2], status = 1;

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;

	pid_t child = fork();

	if (child == 0)
		run_script(python, options, directory, ends[1]);
	close(ends[1]);
	if (child > 0 && !read_answer(ends[0], text, sizeof(text)) && kill(-child, SIGKILL) != 0)
		kill(child, SIGKILL);
	close(ends[0]);
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		;
	return status == 0 && parse_timings(text, timings);
}

/* The differences, in picoseconds. */
static bool time_pair(const char *python, const struct record_options *options,
		      struct timings *added)
{
	const char *parent = getenv("TMPDIR");
	AUTO_FREE char *directory =
		memory_format("%s/xtrace-costs-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
	struct timings plain, traced;

	if (!mkdtemp(directory))
		return false;

	bool is_timed = time_script(python, options, NULL, &plain) &&
			time_script(python, options, directory, &traced);

	datadir_remove(directory);
	if (!is_timed)
		return false;
	added->unit = 1e12 * (plain.unit + traced.unit) / 2;
	added->python = added->unit * (traced.python - plain.python);
	added->native = added->unit * (traced.native - plain.native);
	added->sync = added->unit * (traced.sync - plain.sync) - added->native;
	return true;
}

static void raise_to_median(uint64_t *cost, double a, double b, double c)
{
	double median = MAX(MIN(a, b), MIN(MAX(a, b), c));

	*cost = (uint64_t)MAX(median, (double)*cost);
}

/* Where a process's memory happens to lie changes its speed, so one pair of runs is too few. */
bool costs_time_python(const char *python, const struct record_options *options,
		       struct log_record *costs)
{
	uint64_t end = header_read_clock(CLOCK_MONOTONIC) + (uint64_t)PATIENCE * 1000000;
	struct timings pairs[3];

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		if (i && header_read_clock(CLOCK_MONOTONIC) > end)
			pairs[i] = pairs[0];
		else if (!time_pair(python, options, &pairs[i]))
			return false;
	}
	raise_to_median(&costs->numbers[COSTS_PYTHON], pairs[0].python, pairs[1].python,
			pairs[2].python);
	raise_to_median(&costs->numbers[COSTS_NATIVE], pairs[0].native, pairs[1].native,
			pairs[2].native);
	raise_to_median(&costs->numbers[COSTS_SYNC], pairs[0].sync, pairs[1].sync, pairs[2].sync);
	costs->numbers[COSTS_ARE_TIMED] = true;
	return true;
}

void costs_time_events(const struct header *header, struct log_record *costs)
{
	volatile uint64_t slots[ROUND_EVENTS];
	uint64_t best = UINT64_MAX;

	for (int round = 0; round < EVENT_ROUNDS; round++) {
		uint64_t start = header_read_clock(CLOCK_MONOTONIC);

		for (uint32_t i = 0; i < ROUND_EVENTS; i++)
			slots[i] = event_make(EVENT_CALL, i,
					      header->source == CLOCK_SOURCE_COUNTER
						      ? arch_ticks()
						      : header_read_clock(CLOCK_MONOTONIC));

		uint64_t spent = header_read_clock(CLOCK_MONOTONIC) - start;

		best = MIN(best, spent);
	}
	(void)slots[0];
	costs->numbers[COSTS_SYNC] = 1000 * best / ROUND_EVENTS;
	costs->numbers[COSTS_PYTHON] = costs->numbers[COSTS_NATIVE] =
		2 * costs->numbers[COSTS_SYNC];
}
