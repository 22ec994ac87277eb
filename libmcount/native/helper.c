#include "libmcount/native/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "arch/valgrind.h"
#include "libmcount/descriptor.h"
#include "libmcount/runtime.h"
#include "utils/format/helper.h"
#include "utils/format/layout.h"

#define STACK_SIZE 16384
#define SPARE_DESCRIPTORS 8
#define MAX_CAUSE 512
#define MAX_REASON 768
#define MAX_REASONS 8

struct job {
	char helper_stack[STACK_SIZE];
	char waiter_stack[STACK_SIZE];
	const struct module *module;
	uint32_t number; /* of the answer file */
	char answer_path[PATH_MAX];

	const char *words[6];
	int files[HELPER_FILES];
	long exec_result;

	long result; /* the helper's wait status, or -errno */
	char cause[MAX_CAUSE];
	struct helper_answer answer;
};

static bool is_among(const int *files, int fd)
{
	for (int i = 0; i < HELPER_FILES; i++)
		if (files[i] == fd)
			return true;
	return false;
}

/* Gives each file its number, although another of them may have that number now. */
static long arrange_files(const int *given)
{
	struct rlimit limit = { 0 };
	int files[HELPER_FILES];
	long result = 0;

	/* The program may have used up its descriptors, and the helper's loader needs one. */
	for (int fd = 0; fd < SPARE_DESCRIPTORS; fd++)
		if (!is_among(given, fd))
			sys(close, fd);
	if (sys(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		sys(prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
	}
	for (int i = 0; result >= 0 && i < HELPER_FILES; i++) {
		result = given[i] >= HELPER_FILES
				 ? given[i]
				 : sys(fcntl, given[i], F_DUPFD_CLOEXEC, HELPER_FILES);
		files[i] = (int)result;
	}
	for (int i = 0; result >= 0 && i < HELPER_FILES; i++)
		result = sys(dup3, files[i], i, 0);
	return result;
}

static int become_helper(void *argument)
{
	struct job *job = argument;
	const char *environment[] = { control_string(runtime.control, CONTROL_LOADER, NULL), NULL };

	job->exec_result = arrange_files(job->files);
	if (job->exec_result >= 0)
		job->exec_result = sys(execve, job->words[0], job->words, environment);
	return 127;
}

/* Runs the helper with the job's files and words. Returns its wait status, or -errno. */
static long run_helper(struct job *job)
{
	int status = 0;
	long result = arch_clone(CLONE_VM | CLONE_VFORK | SIGCHLD, job->helper_stack + STACK_SIZE,
				 become_helper, job);

	if (result > 0)
		result = sys(wait4, result, &status, 0, NULL);
	if (result < 0)
		return result;
	return job->exec_result < 0 ? job->exec_result : status;
}

/* A helper that was killed may have left the first part of an answer, which is no cause. */
static void read_cause(struct job *job, long status)
{
	if (status < 0) {
		stpcpy(job->cause, "cannot run xtrace-helper");
	} else if (WIFSIGNALED(status)) {
		char *digits = stpcpy(job->cause, "xtrace-helper was killed by signal ");

		if (WTERMSIG(status) >= 10)
			*digits++ = (char)('0' + WTERMSIG(status) / 10 % 10);
		*digits = (char)('0' + WTERMSIG(status) % 10);
	} else if (sys(pread64, job->files[HELPER_ERRORS], job->cause, MAX_CAUSE - 1, 0) > 0) {
		job->cause[strcspn(job->cause, "\n")] = '\0';
	} else {
		stpcpy(job->cause, "xtrace-helper failed, and could not write down why");
	}
}

/* Returns whether the file is open. */
static bool take_file(struct job *job, enum helper_file which, long fd, const char *cause)
{
	job->files[which] = (int)fd;
	if (fd < 0) {
		job->result = fd;
		stpcpy(job->cause, cause);
	}
	return fd >= 0;
}

static long ask(void *argument)
{
	struct job *job = argument;
	int *files = job->files;

	memset(job->cause, 0, sizeof(job->cause));
	files[HELPER_CONTROL] = files[HELPER_ANSWER] = -1;
	if (take_file(job, HELPER_BINARY, modules_open(job->module), "cannot open its file") &&
	    take_file(job, HELPER_CONTROL, runtime_open(0, LAYOUT_CONTROL, 0),
		      "cannot open the control file") &&
	    take_file(job, HELPER_ANSWER, runtime_open(job->number, LAYOUT_ANSWER, O_CREAT),
		      "cannot create a file for xtrace-helper")) {
		files[HELPER_ERRORS] = files[HELPER_ANSWER];
		job->result = run_helper(job);
		if (job->result) {
			read_cause(job, job->result);
		} else {
			job->result = sys_map_whole(files[HELPER_ANSWER], PROT_READ,
						    &job->answer.data, &job->answer.size);
			files[HELPER_ANSWER] = -1;
		}
		sys(unlinkat, AT_FDCWD, job->answer_path, 0);
	}
	if (files[HELPER_BINARY] >= 0)
		sys(close, files[HELPER_BINARY]);
	if (files[HELPER_CONTROL] >= 0)
		sys(close, files[HELPER_CONTROL]);
	if (files[HELPER_ANSWER] >= 0)
		sys(close, files[HELPER_ANSWER]);
	return job->result;
}

/*
 * A process that calls exec signals its parent when it ends, whatever clone was told. This one
 * stands between, and never calls exec, so the program's wait() and SIGCHLD see neither. It also
 * keeps the helper's files out of the program's table of descriptors.
 */
static int stand_between(void *job)
{
	static const unsigned long default_action[4];

	/* If the program ignores SIGCHLD, the status would be thrown away. */
	sys(rt_sigaction, SIGCHLD, default_action, NULL, sizeof(long));
	descriptor_run(ask, job);
	return 0;
}

/* process_gap() knows a reason by its address, so each text is kept once. */
static const char *keep_reason(const char *loss, const char *cause)
{
	static char reasons[MAX_REASONS][MAX_REASON];
	size_t length = strlen(loss);

	for (size_t i = 0; *cause && length + 2 + MAX_CAUSE <= MAX_REASON && i < MAX_REASONS; i++) {
		if (!reasons[i][0])
			stpcpy(stpcpy(stpcpy(reasons[i], loss), ": "), cause);
		if (strncmp(reasons[i], loss, length) == 0 &&
		    strcmp(reasons[i] + length + 2, cause) == 0)
			return reasons[i];
	}
	return loss;
}

struct helper_answer helper_ask(const struct module *module, const struct helper_question *question)
{
	struct job *job = sys_map(sizeof(*job));

	if (!job)
		return (struct helper_answer){ .reason = question->loss, .error = ENOMEM };
	job->module = module;

	/* Not the module's own number, which forked processes share. */
	job->number = atomic_fetch_add(&runtime.control->modules, 1) + 1;
	runtime_path(job->answer_path, job->number, LAYOUT_ANSWER);
	job->words[0] = control_string(runtime.control, CONTROL_HELPER, NULL);
	job->words[1] = question->command;
	job->words[2] = module->path;
	job->words[3] = question->roles;
	job->words[4] = question->copy;

	/* valgrind makes a clone a copy, whose answer would be lost, and reports on it as it ends.
	 */
	long pid = arch_is_under_valgrind()
			   ? 0
			   : arch_clone(CLONE_VM | CLONE_VFORK, job->waiter_stack + STACK_SIZE,
					stand_between, job);

	if (pid > 0)
		sys(wait4, pid, NULL, __WCLONE, NULL);
	else if (pid == 0)
		ask(job);
	else
		read_cause(job, job->result = pid);

	struct helper_answer answer = job->answer;

	answer.reason = keep_reason(question->loss, job->cause);
	answer.error = job->result < 0 ? (int)-job->result : 0;
	sys(munmap, job, sizeof(*job));
	return answer;
}
