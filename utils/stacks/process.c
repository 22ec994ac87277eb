#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/text.h"
#include "utils/format/proc.h"
#include "utils/record/permission.h"
#include "utils/record/procfs.h"
#include "utils/stacks/merge.h"
#include "utils/stacks/tasks.h"

/* Frames beyond this are read after a thread has been let go. Outer frames seldom change. */
#define HELD_STACK_SIZE (256u << 10)

/* How often a thread is read if it moves meanwhile. */
#define TRIES 32
#define RETRY_MICROSECONDS 50

/* A thread's own descriptor, which its pthread_t points at, is no larger. */
#define DESCRIPTOR_SIZE 2048

struct reader {
	struct stacks *stacks;
	const struct stacks_options *options;
	struct target target;
	struct images images;
	struct cpython python;
	python_threads states;
	number_array tids;
};

/* One reading of a thread. */
struct reading {
	struct registers registers;
	python_frames python;
	bool is_running;
	bool is_steady;	 /* the thread stood still meanwhile */
	bool is_whole;	 /* of the Python frames */
	bool needs_link; /* the caller of its innermost function is known only to a register */
	int stop_error;
};

/* Python knows a thread by its pthread_t, and glibc tells the kernel of an address just past that.
 */
static void find_states(const struct reader *reader, struct stack_thread *thread,
			address_array *states)
{
	uint64_t robust_list = 0;
	size_t size;

	syscall(SYS_get_robust_list, thread->tid, &robust_list, &size);
	array_for_each(state, &reader->states) {
		if (state->native_id != (uint64_t)thread->inner_tid &&
		    (!state->ident || robust_list - state->ident >= DESCRIPTOR_SIZE))
			continue;
		*array_add(states) = state->state;
		thread->name = state->name ? state->name : thread->name;
	}
}

static uint64_t count_switches(pid_t tid)
{
	struct procfs_text status = procfs_read(tid, "status");

	return procfs_number(&status, "voluntary_ctxt_switches") +
	       procfs_number(&status, "nonvoluntary_ctxt_switches");
}

/* Does no more than must be done while the thread stands still. */
static void copy_frames(struct reader *reader, const address_array *states, struct reading *reading)
{
	target_refresh(&reader->target);
	if (reading->registers.known)
		target_hold(&reader->target, reading->registers.values[ARCH_UNWIND_SP],
			    HELD_STACK_SIZE);
	reading->python.count = 0;
	reading->is_whole = true;
	array_for_each(state, states)
		reading->is_whole &= code_list_frames(&reader->python, *state, &reading->python);
}

static void take_reading(struct reader *reader, pid_t tid, const address_array *states,
			 struct reading *reading)
{
	uint64_t switches = count_switches(tid);
	struct registers after;
	struct tracee tracee;
	int signal;

	reading->is_running = !registers_of_blocked(tid, &reading->registers);
	reading->is_steady = false;
	if (!reading->is_running && reading->needs_link &&
	    registers_stop_blocked(tid, &reading->registers, &tracee)) {
		copy_frames(reader, states, reading);
		tracee_release(&tracee);
		reading->is_steady = true;
	} else if (!reading->is_running) {
		copy_frames(reader, states, reading);
		reading->is_steady =
			registers_of_blocked(tid, &after) && count_switches(tid) == switches;
	} else if (reader->options->no_stop || reading->stop_error) {
		copy_frames(reader, states, reading);
	} else if (registers_stop(tid, &reading->registers, &signal)) {
		copy_frames(reader, states, reading);
		registers_release(tid, signal);
		reading->is_steady = true;
	} else {
		reading->stop_error = errno == EAGAIN ? 0 : errno;
		reading->is_running = errno != EAGAIN;
		copy_frames(reader, states, reading);
	}
}

static const char *explain_running(struct reader *reader, int cause)
{
	struct error why;

	if (cause == EPERM)
		permission_explain(reader->stacks->pid, &why);
	else if (cause == EBUSY)
		error_set(&why, "a stop would have cut its write short");
	else if (cause == ETIMEDOUT)
		error_set(&why, "it did not stop in time");
	else
		error_set(&why, "%s", cause ? strerror(cause) : "--no-stop was given");
	return stacks_format(
		reader->stacks,
		"it was read as it ran, so it has no native frames, and others may be wrong: %s",
		why.text);
}

static void read_frames(struct reader *reader, struct stack_thread *thread,
			const address_array *states)
{
	struct merger merger = { &reader->images, &reader->python, reader->options->all_frames };
	struct reading reading = { 0 };
	AUTO_FREE native_frames native = { 0 };
	enum unwound unwound = UNWOUND_IN_PART;

	for (int try = 1; try <= TRIES; try++) {
		take_reading(reader, thread->tid, states, &reading);
		if (!reading.is_steady && (!reading.is_running || reading.stop_error == EBUSY) &&
		    try < TRIES) {
			usleep(RETRY_MICROSECONDS);
			continue;
		}
		native.count = thread->frames.count = 0;
		unwound = reading.registers.known && !reader->options->python_only
				  ? unwind_thread(&reader->images, &reading.registers, &native)
				  : UNWOUND_IN_PART;
		if (ARCH_HAS_LINK_REGISTER && unwound == UNWOUND_IN_PART && native.count == 1 &&
		    !reading.is_running && !reading.needs_link && !reader->options->no_stop &&
		    try < TRIES) {
			reading.needs_link = true;
			continue;
		}
		reading.is_whole &=
			merge_frames(&merger, &native, &reading.python, &thread->frames);
		if (reading.is_whole)
			break;
	}
	free(reading.python.items);
	if (reading.is_running)
		thread->state = "running";
	if (!reading.is_steady)
		thread->lack =
			reading.is_running
				? explain_running(reader, reading.stop_error)
				: "it kept waking as it was read, so its frames may be wrong";
	else if (!reading.is_whole)
		thread->lack = "some of its Python frames cannot be read";
	else if (unwound == UNWOUND_IN_PART)
		thread->lack = "its outer native frames cannot be found";
	else if (unwound == UNWOUND_BY_GUESS)
		thread->lack =
			"the size of a native frame had to be guessed, so its callers may be wrong";
}

static bool is_alive(const struct procfs_text *status)
{
	return !strchr("ZX", *procfs_field(status, "State"));
}

static void read_thread(struct reader *reader, pid_t tid)
{
	struct procfs_text status = procfs_read(tid, "status"), name = procfs_read(tid, "comm");
	char state = *procfs_field(&status, "State");
	AUTO_FREE address_array states = { 0 };

	if (!is_alive(&status))
		return;

	struct stack_thread *thread = array_add(&reader->stacks->threads);

	thread->pid = reader->stacks->pid;
	thread->tid = tid;
	thread->inner_tid = (int32_t)proc_parse_pids(status.text, "\nNSpid:").last ?: tid;
	thread->name = stacks_format(reader->stacks, "%.*s", (int)strlen(name.text) - 1, name.text);
	thread->state = state == 'T' || state == 't' ? "stopped" : "blocked";
	find_states(reader, thread, &states);
	read_frames(reader, thread, &states);
	status = procfs_read(tid, "status");
	if (thread->lack && !is_alive(&status))
		free(reader->stacks->threads.items[--reader->stacks->threads.count].frames.items);
}

static void *read_threads(void *context)
{
	struct reader *reader = context;

	array_for_each(tid, &reader->tids)
		if ((pid_t)*tid == reader->stacks->pid)
			read_thread(reader, (pid_t)*tid);
	array_for_each(tid, &reader->tids)
		if ((pid_t)*tid != reader->stacks->pid)
			read_thread(reader, (pid_t)*tid);
	return NULL;
}

/* In a thread of our own, whose end releases any that were slow to stop. Ctrl-Z must hold none. */
static bool read_threads_apart(struct reader *reader, struct error *error)
{
	sigset_t suspension, before;
	pthread_t thread;

	sigemptyset(&suspension);
	sigaddset(&suspension, SIGTSTP);
	pthread_sigmask(SIG_BLOCK, &suspension, &before);

	int cause = pthread_create(&thread, NULL, read_threads, reader);

	if (!cause)
		pthread_join(thread, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return !cause || error_set(error, "cannot start a thread: %s", strerror(cause));
}

static pid_t find_living_thread(const number_array *tids, pid_t pid)
{
	struct procfs_text status = procfs_read(pid, "status");

	for (size_t i = 0; !is_alive(&status) && i < tids->count; i++)
		status = procfs_read(pid = (pid_t)tids->items[i], "status");
	return pid;
}

static const char *read_command(struct stacks *stacks, pid_t tid)
{
	AUTO_FREE char *path = memory_format("/proc/%d/cmdline", tid);
	char words[4096] = "";
	ssize_t size = file_read_start(path, words, sizeof(words) - 1);

	/* A program that has set its title leaves zeros behind it. */
	while (size > 0 && !words[size - 1])
		size--;
	return stacks_keep(stacks, text_join_words(words, size > 0 ? (size_t)size + 1 : 0));
}

static bool read_process(struct reader *reader, struct error *error)
{
	struct stacks *stacks = reader->stacks;

	if (!images_load(&reader->images, &reader->target) ||
	    !target_is_readable(&reader->target, 0))
		return permission_explain(stacks->pid, error);
	stacks->command = read_command(stacks, reader->target.tid);
	cpython_find(&reader->python, &reader->images, stacks);
	target_refresh(&reader->target);
	cpython_list_threads(&reader->python, &reader->states);
	if (reader->options->python_only && !reader->python.image)
		return true;
	if (!read_threads_apart(reader, error))
		return false;
	if (!reader->options->python_only)
		tasks_read(&reader->python, &reader->images, &reader->states);
	if (!reader->target.budget)
		*array_add(&stacks->lacks) = "the process has too much to read, or its memory is "
					     "damaged, so some frames and tasks are left out";
	return stacks->threads.count || error_set(error, "process %d has ended", stacks->pid);
}

bool stacks_of_process(struct stacks *stacks, pid_t pid, const struct stacks_options *options,
		       struct error *error)
{
	AUTO_FREE char *folder = memory_format("/proc/%d/task", pid);
	struct reader reader = { .stacks = stacks, .options = options };

	if (!permission_check_process(pid, error))
		return false;
	stacks->pid = pid;
	reader.tids = file_list_numbered(folder, "");
	target_open(&reader.target, find_living_thread(&reader.tids, pid));

	bool is_read = read_process(&reader, error);

	free(reader.tids.items);
	free(reader.states.items);
	cpython_free(&reader.python);
	images_free(&reader.images);
	target_close(&reader.target);
	return is_read;
}
