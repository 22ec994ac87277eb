#include "libmcount/code/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "arch/valgrind.h"
#include "libmcount/code/origin.h"
#include "libmcount/core/run_folder.h"
#include "libmcount/os/broker.h"
#include "libmcount/os/descriptor.h"
#include "libmcount/os/filters.h"
#include "libmcount/os/lineage.h"
#include "utils/format/helper.h"

#define STACK_SIZE 16384
#define SPARE_DESCRIPTORS 8
#define MAX_CAUSE 512
#define MAX_REASON 768
#define MAX_REASONS 8

struct job {
	char helper_stack[STACK_SIZE];
	char waiter_stack[STACK_SIZE];
	const struct module *module;
	bool is_hurried;
	struct broker_helper_request request;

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

/* Moves given[i] to descriptor i. Goes through copies, since another file may now be at i. */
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
	const char *environment[] = { control_string(recording.control, CONTROL_LOADER, NULL),
				      NULL };

	job->exec_result = arrange_files(job->files);
	if (job->exec_result >= 0)
		job->exec_result = sys(execve, job->words[0], job->words, environment);
	return 127;
}

/* Runs the helper with the job's files and words. Returns its wait status, or -errno. */
static long run_helper(struct job *job)
{
	int status = 0;
	long result = sys_clone(CLONE_VFORK | SIGCHLD, job->helper_stack + STACK_SIZE,
				become_helper, job);

	if (result > 0)
		result = sys(wait4, result, &status, 0, NULL);
	if (result < 0)
		return result;
	return job->exec_result < 0 ? job->exec_result : status;
}

/* Says why the helper failed. If it was killed, its output may be half an answer, so ignore it. */
static void read_cause(struct job *job, long status)
{
	if (status < 0) {
		stpcpy(job->cause, "cannot run xtrace-helper");
	} else if (WIFSIGNALED(status)) {
		sys_put_number(stpcpy(job->cause, "xtrace-helper was killed by signal "),
			       (uint32_t)WTERMSIG(status));
	} else if (sys(pread64, job->files[HELPER_ERRORS], job->cause, MAX_CAUSE - 1, 0) > 0) {
		job->cause[strcspn(job->cause, "\n")] = '\0';
	} else {
		stpcpy(job->cause, "xtrace-helper failed, and could not write down why");
	}
}

/* Stores `fd` as one of the job's files, or `cause` if it is an error. True if it is open. */
static bool take_file(struct job *job, enum helper_file which, long fd, const char *cause)
{
	job->files[which] = (int)fd;
	if (fd < 0) {
		job->result = fd;
		stpcpy(job->cause, cause);
	}
	return fd >= 0;
}

static bool open_binary(struct job *job)
{
	memset(job->cause, 0, sizeof(job->cause));
	memset(job->files, -1, sizeof(job->files));
	return take_file(job, HELPER_BINARY,
			 job->is_hurried ? origin_open_quickly(job->module)
					 : origin_open(job->module),
			 "cannot open its file");
}

/* Collects the helper's answer or its error, if it was run, and closes the files. */
static long conclude(struct job *job, bool was_run)
{
	int *files = job->files;

	if (was_run && job->result) {
		read_cause(job, job->result);
	} else if (was_run) {
		job->result = sys_map_whole(files[HELPER_ANSWER], PROT_READ, &job->answer.data,
					    &job->answer.size);
		files[HELPER_ANSWER] = -1;
	}
	for (int i = 0; i < HELPER_FILES; i++)
		if (i != HELPER_ERRORS && files[i] >= 0)
			sys(close, files[i]);
	return job->result;
}

static long ask_directly(void *argument)
{
	struct job *job = argument;
	bool is_ready =
		open_binary(job) &&
		take_file(job, HELPER_CONTROL, run_folder_open(BROKER_CONTROL, 0, false),
			  "cannot open the control file") &&
		take_file(job, HELPER_ANSWER, sys(memfd_create, "xtrace-answer", MFD_CLOEXEC),
			  "cannot create a file for xtrace-helper");

	if (is_ready) {
		job->files[HELPER_ERRORS] = job->files[HELPER_ANSWER];
		job->result = run_helper(job);
	}
	return conclude(job, is_ready);
}

static void put_word(char *field, size_t size, const char *word)
{
	if (word)
		memcpy(field, word, strnlen(word, size - 1));
}

static long ask_recorder(void *argument)
{
	struct job *job = argument;
	struct broker_helper_request *request = &job->request;
	bool is_ready = open_binary(job);

	put_word(request->command, sizeof(request->command), job->words[1]);
	put_word(request->path, sizeof(request->path), job->words[2]);
	put_word(request->roles, sizeof(request->roles), job->words[3]);
	if (is_ready)
		job->result = broker_run_helper(request, job->files[HELPER_BINARY],
						&job->files[HELPER_ANSWER]);
	job->files[HELPER_ERRORS] = job->files[HELPER_ANSWER];
	return conclude(job, is_ready);
}

/*
 * A process that calls exec signals its parent when it ends, whatever clone was told. So this
 * clone, which never calls exec, is the helper's parent, and the program's wait() and SIGCHLD see
 * neither. The clone also keeps the helper's files out of the program's table of descriptors.
 */
static int stand_between(void *job)
{
	static const unsigned long default_action[4];

	/* If the program ignores SIGCHLD, the status would be thrown away. */
	sys(rt_sigaction, SIGCHLD, default_action, NULL, sizeof(long));
	descriptor_run(ask_directly, job);
	return 0;
}

/*
 * If not, the recorder runs the helper. A child would inherit our seccomp filters, user and root,
 * and could end a new PID namespace by being its process 1. Under valgrind, clones share no memory.
 * A recorder that has attached has its answers ready.
 */
static bool may_start_helper(void)
{
	return !recording_is_attached() && !filters_binding() && !arch_is_under_valgrind() &&
	       run_folder_is_in_reach() && !lineage_next_child_is_init();
}

static void start_helper(struct job *job)
{
	long pid = sys_clone(CLONE_VFORK, job->waiter_stack + STACK_SIZE, stand_between, job);

	if (pid > 0)
		sys(wait4, pid, NULL, __WCLONE, NULL);
	else
		job->result = pid;
}

/* Returns "loss: cause". Each text is stored once, as process_gap() compares reasons by address. */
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
	job->is_hurried = question->is_hurried;
	job->words[0] = control_string(recording.control, CONTROL_HELPER, NULL);
	job->words[1] = question->command;
	job->words[2] = module->path;
	job->words[3] = question->roles;
	job->words[4] = question->copy;

	job->result = -EPERM;
	if (may_start_helper())
		start_helper(job);
	if (job->result < 0)
		descriptor_run(ask_recorder, job);

	struct helper_answer answer = job->answer;

	answer.reason = keep_reason(question->loss, job->cause);
	answer.error = job->result < 0 ? (int)-job->result : 0;
	sys(munmap, job, sizeof(*job));
	return answer;
}
