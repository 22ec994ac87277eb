#include "libmcount/native/match.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "libmcount/process.h"
#include "libmcount/runtime.h"
#include "utils/format/layout.h"

#define STACK_SIZE 16384

struct job {
	char helper_stack[STACK_SIZE];
	char waiter_stack[STACK_SIZE];
	char control[PATH_MAX];
	char output[PATH_MAX];
	const char *arguments[6];
};

static int run_helper(void *argument)
{
	const struct job *job = argument;
	const char *environment[] = { NULL };

	sys(execve, job->arguments[0], job->arguments, environment);
	return 127;
}

/*
 * A process that calls exec signals its parent when it ends, whatever clone was told. This one
 * stands between, and never calls exec, so the program's wait() and SIGCHLD see neither.
 */
static int wait_for_helper(void *argument)
{
	struct job *job = argument;
	long pid = arch_clone(CLONE_VM | CLONE_VFORK | SIGCHLD, job->helper_stack + STACK_SIZE,
			      run_helper, job);

	if (pid > 0)
		sys(wait4, pid, NULL, 0, NULL);
	return 0;
}

static long ask_helper(struct job *job, const char *path, uint32_t module, void **ranges,
		       size_t *size)
{
	runtime_path(job->control, 0, LAYOUT_CONTROL);
	runtime_path(job->output, module, LAYOUT_MATCH);
	job->arguments[0] = control_string(runtime.control, CONTROL_HELPER, NULL);
	job->arguments[1] = "match";
	job->arguments[2] = job->control;
	job->arguments[3] = path;
	job->arguments[4] = job->output;

	long pid = arch_clone(CLONE_VM | CLONE_VFORK, job->waiter_stack + STACK_SIZE,
			      wait_for_helper, job);

	if (pid < 0)
		return pid;
	sys(wait4, pid, NULL, __WCLONE, NULL);

	long result = sys_map_whole(runtime_open(module, LAYOUT_MATCH, 0), PROT_READ, ranges, size);

	sys(unlinkat, AT_FDCWD, job->output, 0);
	return result;
}

const struct match_range *match_module(const char *path, uint32_t module, size_t *count)
{
	void *ranges = NULL;
	size_t size = 0;

	if (runtime.control->rule.has_only || control_string(runtime.control, CONTROL_NOT, NULL)) {
		struct job *job = sys_map(sizeof(*job));

		if (!job || ask_helper(job, path, module, &ranges, &size) < 0)
			process_gap("cannot read the symbols of a library; -F and -N match none of "
				    "its functions",
				    0);
		if (job)
			sys(munmap, job, sizeof(*job));
	}
	*count = size / sizeof(struct match_range);
	return ranges;
}
