#include "libmcount/os/descriptor.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "libmcount/os/lineage.h"
#include "libmcount/os/sys.h"

#define STACK_SIZE 32768
#define FREED_DESCRIPTORS 8

struct errand {
	long (*work)(void *);
	void *context;
	long result;
};

/* Closing the clone's copies keeps the program's record locks, which belong to its own table. */
void descriptor_make_room(void)
{
	struct rlimit limit = { 0 };

	for (int fd = 0; fd < FREED_DESCRIPTORS; fd++)
		sys(close, fd);
	if (sys(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		sys(prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
	}
}

static int run_errand(void *argument)
{
	struct errand *errand = argument;

	descriptor_make_room();
	errand->result = errand->work(errand->context);
	return 0;
}

long descriptor_run(long (*work)(void *), void *context)
{
	struct errand errand = { work, context, work(context) };
	char *stack = errand.result == -EMFILE && !lineage_next_child_is_init()
			      ? sys_map(STACK_SIZE)
			      : NULL;

	if (!stack)
		return errand.result;

	/* The clone has no exit signal, so the program's wait() and SIGCHLD do not see it. */
	long pid = sys_clone(CLONE_VFORK, stack + STACK_SIZE, run_errand, &errand);

	if (pid > 0)
		sys(wait4, pid, NULL, __WCLONE, NULL);
	sys(munmap, stack, STACK_SIZE);
	return errand.result;
}
