#include "libmcount/entry/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "libmcount/core/process.h"
#include "libmcount/core/recording.h"
#include "libmcount/entry/keeper.h"
#include "utils/format/layout.h"

/* An idle server still wakes at times, so allow it this much CPU plus 1% of the elapsed time. */
#define IDLE_NS 1000000
#define IDLE_SHARE 100

/* The id of a process's CPU clock, as clock_getcpuclockid() makes it. */
#define CPU_CLOCK_OF(pid) ((clockid_t)(~(unsigned)(pid) << 3 | 2))

#define PATH_SIZE 64

struct activity {
	uint64_t cpu_ns;
	uint64_t bytes; /* read and written, or cpu_ns again if /proc does not say */
};

struct relative {
	int pid, parent;
	bool is_worker, is_fork_server;
	struct activity before;
};

static struct relative *relatives; /* descendants, once the list is complete */
static size_t count;
static uint64_t began_ns;

static char text[1 << 17];

/* Reads one of a process's files into `text`, and returns its length; 0 on failure. */
static size_t read_file(int pid, const char *name)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return sys_read_text(path, text, sizeof(text));
}

/* Returns the parent's pid, or 0 if the process has ended. */
static int parent_of(int pid)
{
	const char *name_end = read_file(pid, "stat") ? strrchr(text, ')') : NULL;

	return name_end && strlen(name_end) > 4 && name_end[2] != 'Z'
		       ? (int)strtol(name_end + 4, NULL, 10)
		       : 0;
}

static struct activity activity_of(int pid)
{
	uint64_t cpu_ns = sys_read_clock(CPU_CLOCK_OF(pid));
	const char *written = read_file(pid, "io") ? strstr(text, "wchar:") : NULL;

	if (!written)
		return (struct activity){ cpu_ns, cpu_ns };
	return (struct activity){ cpu_ns, strtoull(text + strlen("rchar:"), NULL, 10) +
						  strtoull(written + strlen("wchar:"), NULL, 10) };
}

static void add_process(int pid, void *argument)
{
	size_t *capacity = argument;

	if (count == *capacity) {
		struct relative *more = realloc(relatives, (2 * count + 64) * sizeof(*more));

		if (!more)
			return;
		relatives = more;
		*capacity = 2 * count + 64;
	}
	relatives[count++] = (struct relative){ .pid = pid, .parent = parent_of(pid) };
}

/* Moves the children of `parent` to follow the first `found` relatives. Returns the new `found`. */
static size_t gather_children(int parent, size_t found)
{
	for (size_t i = found; i < count; i++) {
		struct relative child = relatives[i];

		if (child.parent == parent) {
			relatives[i] = relatives[found];
			relatives[found++] = child;
		}
	}
	return found;
}

static bool runs_python(int pid)
{
	char path[PATH_SIZE];
	struct stat own = { 0 }, other = { 0 };

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);

	long length = sys(readlinkat, AT_FDCWD, path, text, sizeof(text) - 1);

	text[length < 0 ? 0 : length] = '\0';

	const char *name = strrchr(text, '/');

	return (name && strstr(name, "python")) ||
	       (sys(newfstatat, AT_FDCWD, "/proc/self/exe", &own, 0) == 0 &&
		sys(newfstatat, AT_FDCWD, path, &other, 0) == 0 && own.st_dev == other.st_dev &&
		own.st_ino == other.st_ino);
}

/* An empty run folder is how a program asks that a child be left out. */
static bool is_left_out(int pid)
{
	size_t length = read_file(pid, "environ");

	for (size_t at = 0; at < length; at += strlen(text + at) + 1)
		if (strcmp(text + at, LAYOUT_ENVIRONMENT "=") == 0)
			return true;
	return false;
}

static bool command_has(int pid, const char *words)
{
	return memmem(text, read_file(pid, "cmdline"), words, strlen(words)) != NULL;
}

/* A keeper is known by its name, since its command line and environment are the program's. */
static bool is_keeper(int pid)
{
	return read_file(pid, "comm") && strcmp(text, KEEPER_NAME "\n") == 0;
}

/* The resource trackers of multiprocessing and loky run none of the program's code. */
static bool is_worker(int pid)
{
	return (recording.patching || runs_python(pid)) && !is_left_out(pid) && !is_keeper(pid) &&
	       !command_has(pid, ".resource_tracker import main") &&
	       !command_has(pid, ".semaphore_tracker import main");
}

static bool has_children(void)
{
	siginfo_t unused;

	return sys(waitid, P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT | __WALL) != -ECHILD;
}

/* If /proc belongs to another PID namespace, its numbers name other processes. */
static bool is_proc_usable(void)
{
	char own[PATH_SIZE] = "";

	sys(readlinkat, AT_FDCWD, "/proc/self", own, sizeof(own) - 1);
	return strtol(own, NULL, 10) == process.pid;
}

void workers_note(void)
{
	count = 0;
	if (!has_children() || !is_proc_usable())
		return;

	/* Lists every process, because not every kernel has /proc/PID/task/TID/children. */
	sys_each_number("/proc", add_process, &(size_t){ 0 });

	size_t found = gather_children(process.pid, 0);

	for (size_t i = 0; i < found; i++)
		found = gather_children(relatives[i].pid, found);
	count = found;
	began_ns = sys_read_clock(CLOCK_MONOTONIC);
	for (struct relative *relative = relatives; relative < relatives + count; relative++) {
		relative->is_worker = is_worker(relative->pid);
		relative->is_fork_server =
			relative->parent == process.pid &&
			command_has(relative->pid, "multiprocessing.forkserver import");
		relative->before = activity_of(relative->pid);
	}
}

static bool has_worked(const struct relative *worker)
{
	struct activity now = activity_of(worker->pid);
	uint64_t idle_ns = IDLE_NS + (sys_read_clock(CLOCK_MONOTONIC) - began_ns) / IDLE_SHARE;

	return now.bytes != worker->before.bytes || now.cpu_ns - worker->before.cpu_ns > idle_ns;
}

static void report(const struct relative *worker, bool has_ended)
{
	static char reason[256];

	if (worker->is_fork_server)
		snprintf(reason, sizeof(reason),
			 "multiprocessing's fork server began before the recording, so the "
			 "processes that it starts are left out");
	else
		snprintf(reason, sizeof(reason),
			 "process %d began before the recording and %s during it, so its calls are "
			 "left out; start workers inside the block, or use xtrace record",
			 worker->pid, has_ended ? "ended" : "worked");
	process_gap(reason, 0);
}

void workers_check(void)
{
	for (size_t i = 0; i < count; i++) {
		const struct relative *worker = &relatives[i];
		bool has_ended = worker->is_worker && !parent_of(worker->pid);

		if (has_ended || (worker->is_worker && has_worked(worker))) {
			report(worker, has_ended);
			break;
		}
	}
	free(relatives);
	relatives = NULL;
	count = 0;
}
