#include "libmcount/native/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "libmcount/descriptor.h"
#include "libmcount/runtime.h"
#include "utils/format/layout.h"

#define STACK_SIZE 16384

struct job {
	char helper_stack[STACK_SIZE];
	char waiter_stack[STACK_SIZE];
	char control[PATH_MAX];
	char output[PATH_MAX];
	const char *arguments[8];
	int status; /* the helper's, from wait4 */
};

static int run_helper(void *argument)
{
	const struct job *job = argument;
	const char *environment[] = { NULL };

	/* This also keeps a dying helper's last words out of the program's output. */
	descriptor_make_room();
	sys(execve, job->arguments[0], job->arguments, environment);
	return 127;
}

/*
 * A process that calls exec signals its parent when it ends, whatever clone was told. This one
 * stands between, and never calls exec, so the program's wait() and SIGCHLD see neither.
 */
static int wait_for_helper(void *argument)
{
	static const unsigned long default_action[4];
	struct job *job = argument;

	/* If the program ignores SIGCHLD, the status would be thrown away. */
	sys(rt_sigaction, SIGCHLD, default_action, NULL, sizeof(long));

	long pid = arch_clone(CLONE_VM | CLONE_VFORK | SIGCHLD, job->helper_stack + STACK_SIZE,
			      run_helper, job);

	if (pid > 0)
		sys(wait4, pid, &job->status, 0, NULL);
	return 0;
}

long helper_ask(const char *command, const struct module *module, const char *roles,
		const char *copy, void **answer, size_t *size)
{
	struct job *job = sys_map(sizeof(*job));

	if (!job)
		return -ENOMEM;
	runtime_path(job->control, 0, LAYOUT_CONTROL);

	/* Not the module's own number, which forked processes share. */
	uint32_t number = atomic_fetch_add(&runtime.control->modules, 1) + 1;

	runtime_path(job->output, number, LAYOUT_ANSWER);
	job->arguments[0] = control_string(runtime.control, CONTROL_HELPER, NULL);
	job->arguments[1] = command;
	job->arguments[2] = job->control;
	job->arguments[3] = module->path;
	job->arguments[4] = job->output;
	job->arguments[5] = roles;
	job->arguments[6] = copy;
	job->status = -1;

	long result = arch_clone(CLONE_VM | CLONE_VFORK, job->waiter_stack + STACK_SIZE,
				 wait_for_helper, job);

	if (result > 0) {
		sys(wait4, result, NULL, __WCLONE, NULL);

		/* A helper that failed may have left the first part of an answer. */
		result = job->status ? -EIO
				     : runtime_map(number, LAYOUT_ANSWER, PROT_READ, answer, size);
		sys(unlinkat, AT_FDCWD, job->output, 0);
	}
	sys(munmap, job, sizeof(*job));
	return result;
}
