#include "utils/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

#define MAX_THREADS 16

struct loop {
	void (*work)(void *context, size_t index);
	void *context;
	size_t count;
	size_t share;
	_Atomic size_t next;
};

static void *take_turns(void *argument)
{
	struct loop *loop = argument;

	for (size_t first; (first = atomic_fetch_add(&loop->next, loop->share)) < loop->count;)
		for (size_t i = first, end = MIN(first + loop->share, loop->count); i < end; i++)
			loop->work(loop->context, i);
	return NULL;
}

static size_t count_cores(void)
{
	cpu_set_t cores;

	return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

void parallel_for(size_t count, size_t share, void (*work)(void *context, size_t index),
		  void *context)
{
	struct loop loop = { work, context, count, share, 0 };
	pthread_t threads[MAX_THREADS - 1];
	size_t shares = howmany(count, share), cores = shares > 1 ? count_cores() : 1, started = 0;

	while (started + 1 < MIN(MIN(shares, cores), MAX_THREADS) &&
	       pthread_create(&threads[started], NULL, take_turns, &loop) == 0)
		started++;
	take_turns(&loop);
	while (started)
		pthread_join(threads[--started], NULL);
}
