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
	_Atomic size_t next;
};

static void *take_turns(void *argument)
{
	struct loop *loop = argument;

	for (size_t index; (index = loop->next++) < loop->count;)
		loop->work(loop->context, index);
	return NULL;
}

static size_t count_cores(void)
{
	cpu_set_t cores;

	return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context)
{
	struct loop loop = { work, context, count, 0 };
	pthread_t threads[MAX_THREADS - 1];
	size_t cores = count > 1 ? count_cores() : 1, started = 0;

	while (started + 1 < MIN(MIN(count, cores), MAX_THREADS) &&
	       pthread_create(&threads[started], NULL, take_turns, &loop) == 0)
		started++;
	take_turns(&loop);
	while (started)
		pthread_join(threads[--started], NULL);
}
