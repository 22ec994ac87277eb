#include "utils/record/costs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/format/lines.h"
#include "utils/format/ring_reader.h"
#include "utils/record/recorder.h"

#define PATIENCE 3000 /* milliseconds, for a pair */

/* Where a process's memory happens to lie changes its speed, so one pair of workers is too few. */
#define PAIRS 5
#define ROUNDS 7
#define WARM_ROUNDS 2
#define MAX_LAP_TURNS 50

#define TURNS 1000 /* as in the script */

/*
 * For 2.7 and later. It prints its pid and its run folder. Then for each enum cost that it reads,
 * it does work of that kind, and prints the CPU time of one. -N hides all that "hide" calls.
 * --lines is for the functions that are named after it.
 */
static const char script[] =
	"import posix, sys, time\n"
	"old = sys.version_info[0] < 3\n"
	"clock = time.clock if old else time.process_time\n"
	"lock = __import__('thread' if old else '_thread').allocate_lock()\n"
	"turns = range(1000)\n"
	"def add(a, b): return a + b\n"
	"class Item(object):\n"
	"    def __init__(self, n): self.n = add(n, 1)\n"
	"    def get(self): return add(self.n, 2)\n"
	"    @property\n"
	"    def size(self): return self.n\n"
	"def calls():\n"
	"    for i in turns:\n"
	"        item = Item(i)\n"
	"        if item.get() < item.size: add(i, i)\n"
	"    return 5\n"
	"def items(source):\n"
	"    for i in source: yield i + 1\n"
	"def resumes():\n"
	"    for i in items(items(items(turns))): pass\n"
	"    sum(items(items(turns)))\n"
	"    return 5\n"
	"if not old: exec('''\n"
	"class Turn: __await__ = (None,).__iter__\n"
	"async def inner(turn): await turn\n"
	"async def middle(turn): await inner(turn); return 1\n"
	"async def outer(turn): return await middle(turn)\n"
	"async def task(turn=Turn()):\n"
	"    for i in turns[::2]: await outer(turn)\n"
	"''')\n"
	"def coroutines():\n"
	"    if old: return resumes()\n"
	"    for i in task().__await__(): pass\n"
	"    return 3.5\n"
	"def builtins(table={1: 2}, text='a b'):\n"
	"    for i in turns: table.get(i); abs(i); text.split(); getattr(text, 'strip')()\n"
	"    return 5\n"
	"def fail(n): raise KeyError(n)\n"
	"def raises():\n"
	"    for i in turns:\n"
	"        try: fail(i)\n"
	"        except KeyError: pass\n"
	"    return 1\n"
	"def syncs():\n"
	"    for i in turns: lock.acquire(); lock.release()\n"
	"    return 2\n"
	"def lined(first, body):\n"
	"    head = 'def xtrace_lines_%d(item=Item(0), row=[1, 2, 3], table={1: 2}):' % first\n"
	"    lines = [''] * first + [head, ' for i in turns:'] + ['  ' + line for line in body]\n"
	"    eval(compile('\\n'.join(lines + [' return 1']), '<lines>', 'exec'), globals())\n"
	"    return globals()['xtrace_lines_%d' % first]\n"
	"brief = ['a = i', 'if a & 2:', ' n = a', 'elif a in table:', ' continue', 'b, n = i, a']\n"
	"full = ['a = item.n + row[i & 1] * table[1]', 'if a < item.n or old:', ' a = 0',\n"
	"        'item.n, row[2] = 0, (a, Item)', 'if a > 0 and sys.path is not turns:',\n"
	"        ' a, b = row[2]']\n"
	"if sys.version_info >= (3, 12): brief = full = brief + full\n"
	"def xtrace_lines_entry(a):\n"
	"    return a\n"
	"def entries():\n"
	"    for i in turns: xtrace_lines_entry(i)\n"
	"    return 1\n"
	"def hide(work): return lambda: xtrace_hide(work)\n"
	"def xtrace_hide(work): return work()\n"
	"works = [calls, resumes, coroutines, builtins, None, hide(calls), hide(resumes),\n"
	"         hide(builtins), raises, None, None, syncs,\n"
	"         lined(0, brief), lined(2000, full), entries]\n"
	"def say(*words): posix.write(1, (' '.join(map(str, words)) + '\\n').encode())\n"
	"say(posix.getpid(), posix.environ[b'" LAYOUT_ENVIRONMENT
	"'].decode('latin-1').split('/')[-1])\n"
	"while True:\n"
	"    work = works[ord(posix.read(0, 1))]\n"
	"    start = clock()\n"
	"    count = work() * len(turns)\n"
	"    say(1e9 * (clock() - start) / count)\n";

/* A process that runs the script. */
struct worker {
	pid_t child;
	int socket;
	int64_t deadline;
	char line[128];
};

struct log_record costs_typical(void)
{
	return (struct log_record){
		.type = LOG_WEIGHTS,
		.numbers = {
			[COST_CALL] = 5500,
			[COST_RESUME] = 5200,
			[COST_COROUTINE] = 8000,
			[COST_BUILTIN] = 5500,
			[COST_NATIVE] = 5200,
			[COST_HIDDEN_CALL] = 4000,
			[COST_HIDDEN_RESUME] = 4500,
			[COST_HIDDEN_NATIVE] = 1200,
			[COST_RAISE] = 8000,
			[COST_TASK] = 30000,
			[COST_VALUES] = 13000,
			[COST_SYNC] = 8000,
			[WEIGHTS_ARE_TIMED + 1] = 5500, /* COST_LINE, and the two after it */
			1900,
			20000,
		},
	};
}

static bool is_timed(enum cost cost, const struct record_options *options)
{
	bool hides = record_has_filters(options);

	return cost_is_of_python(cost) || cost == COST_RAISE ||
	       (cost == COST_BUILTIN && !options->no_libcall) ||
	       ((cost == COST_HIDDEN_CALL || cost == COST_HIDDEN_RESUME) && hides) ||
	       (cost == COST_HIDDEN_NATIVE && hides && !options->no_libcall) ||
	       (cost == COST_SYNC && options->waits) ||
	       (cost >= COST_LINE && options->with_lines.count);
}

/* With a `directory`, it is recorded there. No terminal, nor an xtrace around this, hears of it. */
static _Noreturn void run_script(const char *python, const struct record_options *given,
				 const char *directory, int socket)
{
	const char *words[] = { python, "-E", "-S", "-B", "-c", script, NULL };
	const char *hidden[] = { "*xtrace_hide" }, *lined[] = { "xtrace_lines_*" };
	const struct record_options options = {
		.directory = directory,
		.hook = given->hook,
		.clock = given->clock,
		.no_libcall = given->no_libcall,
		.waits = given->waits,
		.call_sites = given->call_sites,
		.exclude = { hidden, record_has_filters(given), 0 },
		.with_lines = { lined, given->with_lines.count > 0, 0 },
		.is_calibration = true,
		.arguments = { words, COUNT_OF(words) - 1, 0 },
	};
	struct record_result result;
	struct error error;

	setsid();
	dup2(socket, STDIN_FILENO);
	dup2(socket, STDOUT_FILENO);

	int null = open("/dev/null", O_RDWR);

	unsetenv("LD_PRELOAD");
	setenv(LAYOUT_ENVIRONMENT, "", 1);

	/* With -c, modules are looked for in the working directory too. */
	if (null < 0 || dup2(null, STDERR_FILENO) < 0 || chdir("/") != 0)
		_exit(STATUS_FAILED);
	if (directory)
		_exit(recorder_run(&options, &result, &error));
	execv(python, (char *const *)words);
	_exit(STATUS_FAILED);
}

static int64_t milliseconds(void)
{
	return (int64_t)(header_read_clock(CLOCK_MONOTONIC) / 1000000);
}

static struct worker start_worker(const char *python, const struct record_options *options,
				  const char *directory)
{
	struct worker worker = { .socket = -1, .deadline = milliseconds() + PATIENCE };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return worker;
	worker.child = fork();
	if (worker.child == 0) {
		close(ends[0]);
		run_script(python, options, directory, ends[1]);
	}
	close(ends[1]);
	worker.socket = ends[0];
	return worker;
}

static void end_worker(struct worker *worker)
{
	if (worker->child > 0 && kill(-worker->child, SIGKILL) != 0)
		kill(worker->child, SIGKILL);
	while (worker->child > 0 && waitpid(worker->child, NULL, 0) < 0 && errno == EINTR)
		;
	if (worker->socket >= 0)
		close(worker->socket);
}

/* Reads the next line, and the number that it begins with. */
static bool hear(struct worker *worker, double *number)
{
	int64_t left = worker->deadline - milliseconds();
	ssize_t size =
		worker->child > 0 && left > 0 &&
				poll(&(struct pollfd){ .fd = worker->socket, .events = POLLIN }, 1,
				     (int)left) > 0
			? read(worker->socket, worker->line, sizeof(worker->line))
			: 0;

	if (size <= 0)
		return false;
	worker->line[size - 1] = '\0';
	*number = strtod(worker->line, NULL);
	return *number >= 0 && *number < INT_MAX;
}

/* Cores differ in speed from moment to moment, so both workers get the same one. */
static bool greet(struct worker *worker, int core)
{
	cpu_set_t cores;
	double pid;

	CPU_ZERO(&cores);
	CPU_SET(core, &cores);
	if (!hear(worker, &pid))
		return false;
	sched_setaffinity((pid_t)pid, sizeof(cores), &cores);
	return true;
}

static bool time_work(struct worker *worker, enum cost cost, double *nanoseconds)
{
	return send(worker->socket, &(uint8_t){ cost }, 1, MSG_NOSIGNAL) == 1 &&
	       hear(worker, nanoseconds);
}

static int compare_weights(const void *left, const void *right)
{
	return ORDER(*(const double *)left, *(const double *)right);
}

static double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_weights);
	return values[count / 2];
}

/* What one round found for one kind of work, for each of its units. */
struct timing {
	double added; /* in ticks times PACE_STEPS */
	double lines;
	double steps; /* of those lines' lengths */
	struct pace pace;
};

/*
 * Releases compile the same work differently, so count its lines. The worker is idle, and so its
 * slots still have them, even if its recorder has taken them.
 */
static bool count_lines(struct timing *timing, const struct ring_reader *ring, uint64_t from)
{
	size_t size;
	AUTO_FREE uint64_t *words = file_read(ring->path, &size);

	if (!words || size < RING_SIZE)
		return false;
	for (uint64_t end = MIN(ring_reader_end(ring), from + RING_EVENTS); from < end; from++) {
		uint64_t event = words[RING_HEADER_SIZE / sizeof(*words) + from % RING_EVENTS];

		if (line_is_hit(event)) {
			timing->lines += 1.0 / TURNS;
			timing->steps += (double)line_length(event) / TURNS;
		}
	}
	return true;
}

/* The two works with lines differ in their steps, and so make two equations for two costs. */
static void separate_lines(struct timing timings[COST_WEIGHED])
{
	struct timing brief = timings[COST_LINE], full = timings[COST_LINE_STEP];
	struct timing *entry = &timings[COST_LINE_ENTRY];
	double divisor = full.steps * brief.lines - brief.steps * full.lines;
	double step =
		divisor > 0 ? (full.added * brief.lines - brief.added * full.lines) / divisor : 0;
	double line = (brief.added + full.added - MAX(step, 0) * (brief.steps + full.steps)) /
		      MAX(brief.lines + full.lines, 1);

	timings[COST_LINE].added = line;
	timings[COST_LINE_STEP].added = MAX(step, 0);
	entry->added -= entry->lines * line + entry->steps * MAX(step, 0);
}

/* The work for some costs has one of another as well. */
static double others_in(enum cost cost, const struct timing timings[COST_WEIGHED])
{
	if (cost == COST_RAISE || cost == COST_LINE_ENTRY)
		return timings[COST_CALL].added;
	return cost == COST_SYNC ? timings[COST_BUILTIN].added : 0;
}

static bool take_turns(struct worker *plain, struct worker *traced, const struct ring_reader *ring,
		       const struct record_options *options, double ticks_per_nanosecond,
		       double weights[COST_WEIGHED][ROUNDS])
{
	struct timing timings[COST_WEIGHED] = { 0 };

	/* The first lap of a ring is slower. */
	for (int turn = 0; turn < MAX_LAP_TURNS && ring->header->head < RING_EVENTS; turn++)
		if (!time_work(traced, COST_RESUME, &(double){ 0 }))
			return false;
	for (int round = -WARM_ROUNDS; round < ROUNDS; round++) {
		for (enum cost cost = 0; cost < COST_WEIGHED; cost++) {
			uint64_t from = ring_reader_end(ring);
			double without, with;

			if (!is_timed(cost, options))
				continue;
			if (!time_work(plain, cost, &without) || !time_work(traced, cost, &with))
				return false;
			timings[cost].added = (with - without) * ticks_per_nanosecond * PACE_STEPS;
			timings[cost].pace = ring->header->pace;
			if (cost >= COST_LINE && round == -WARM_ROUNDS &&
			    !count_lines(&timings[cost], ring, from))
				return false;
		}
		separate_lines(timings);
		for (enum cost cost = 0; round >= 0 && cost < COST_WEIGHED; cost++)
			weights[cost][round] = (timings[cost].added - others_in(cost, timings) -
						cost_of_clock(cost, timings[cost].pace)) /
					       MAX(timings[cost].pace.work, 1);
	}
	return true;
}

static bool time_pair(const char *python, const struct record_options *options,
		      const struct header *header, const char *directory,
		      double weights[COST_WEIGHED][ROUNDS])
{
	AUTO(end_worker) struct worker traced = start_worker(python, options, directory);
	AUTO(end_worker) struct worker plain = start_worker(python, options, NULL);
	AUTO(ring_reader_close) struct ring_reader ring = { 0 };
	int core = MAX(sched_getcpu(), 0);

	if (!greet(&plain, core) || !greet(&traced, core) || !strchr(traced.line, ' '))
		return false;

	AUTO_FREE char *run_folder =
		memory_format("%s/%s", directory, strchr(traced.line, ' ') + 1);

	return ring_reader_open(&ring, run_folder, 1, false) &&
	       take_turns(&plain, &traced, &ring, options, header_rate(header), weights);
}

static bool time_pair_apart(const char *python, const struct record_options *options,
			    const struct header *header, double weights[COST_WEIGHED][ROUNDS])
{
	const char *parent = getenv("TMPDIR");
	AUTO_FREE char *directory =
		memory_format("%s/xtrace-costs-XXXXXX", parent && *parent == '/' ? parent : "/tmp");

	if (!mkdtemp(directory))
		return false;

	bool is_done = time_pair(python, options, header, directory, weights);

	datadir_remove(directory);
	return is_done;
}

bool costs_time_python(const char *python, const struct record_options *options,
		       const struct header *header, struct log_record *record)
{
	double rounds[COST_WEIGHED][ROUNDS] = { 0 }, pairs[COST_WEIGHED][PAIRS];
	int64_t deadline = milliseconds() + PATIENCE;
	size_t count = 0;

	for (; count < PAIRS && milliseconds() < deadline; count++) {
		if (!time_pair_apart(python, options, header, rounds))
			return false;
		for (enum cost cost = 0; cost < COST_WEIGHED; cost++)
			pairs[cost][count] = median(rounds[cost], ROUNDS);
	}
	for (enum cost cost = 0; cost < COST_WEIGHED; cost++)
		if (is_timed(cost, options))
			record->numbers[cost_place(cost)] =
				(uint64_t)(int64_t)(WEIGHT_UNIT * median(pairs[cost], count));
	record->numbers[WEIGHTS_ARE_TIMED] = true;
	return true;
}
