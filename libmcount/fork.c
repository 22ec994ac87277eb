#include "libmcount/fork.h"

#include <errno.h>
#include <pthread.h>

#include "libmcount/process.h"
#include "libmcount/runtime.h"
#include "libmcount/thread.h"

static void begin_child(void *unused)
{
	(void)unused;
	process_forget();
	process_begin();
}

/* A child made without the handlers begins at its first event instead, a little late. */
static void on_fork_child(void)
{
	runtime_call(begin_child, NULL);
}

void fork_setup(void)
{
	pthread_atfork(NULL, NULL, on_fork_child);
}

struct thread *fork_before_vfork(void)
{
	/* The child shares this memory, and must not number the process after itself. */
	if (runtime.control && !process.number)
		on_fork_child();
	return thread_own();
}

long fork_after_vfork(long result, struct thread *parent)
{
	if (result < 0) {
		errno = (int)-result;
		return -1;
	}
	if (result == 0)
		thread_lend(parent);
	else
		thread_reclaim(parent);
	return result;
}
