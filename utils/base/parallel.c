#include "utils/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/param.h>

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

/* Runs `run` in this thread, and in as many of the others as can be started. */
static void run_in_threads(size_t count, void *(*run)(void *), void *argument)
{
	pthread_t threads[PARALLEL_MAX_THREADS - 1];
	size_t started = 0;

	while (started + 1 < MIN(count, PARALLEL_MAX_THREADS) &&
	       pthread_create(&threads[started], NULL, run, argument) == 0)
		started++;
	run(argument);
	while (started)
		pthread_join(threads[--started], NULL);
}

void parallel_for(size_t count, size_t share, void (*work)(void *context, size_t index),
		  void *context)
{
	struct loop loop = { work, context, count, share, 0 };
	size_t shares = howmany(count, share), cores = shares > 1 ? count_cores() : 1;

	run_in_threads(MIN(shares, cores), take_turns, &loop);
}

struct ordered_loop {
	void (*work)(void *context, size_t index, size_t worker);
	void (*finish)(void *context, size_t index);
	void *context;
	size_t count;
	size_t window;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t has_finished;
	size_t workers;
	size_t begun;
	size_t finished;
	bool is_worked[2 * PARALLEL_MAX_THREADS]; /* by index, modulo the window */
};

/* The thread that clears the oldest index's flag finishes it, so no other can meanwhile. */
static void finish_in_order(struct ordered_loop *loop)
{
	while (loop->is_worked[loop->finished % loop->window]) {
		size_t index = loop->finished;

		loop->is_worked[index % loop->window] = false;
		pthread_mutex_unlock(&loop->lock);
		loop->finish(loop->context, index);
		pthread_mutex_lock(&loop->lock);
		loop->finished++;
		pthread_cond_broadcast(&loop->has_finished);
	}
}

static void *take_turns_in_order(void *argument)
{
	struct ordered_loop *loop = argument;

	pthread_mutex_lock(&loop->lock);
	for (size_t worker = loop->workers++; loop->begun < loop->count;) {
		if (loop->begun - loop->finished == loop->window) {
			pthread_cond_wait(&loop->has_finished, &loop->lock);
			continue;
		}

		size_t index = loop->begun++;

		pthread_mutex_unlock(&loop->lock);
		loop->work(loop->context, index, worker);
		pthread_mutex_lock(&loop->lock);
		loop->is_worked[index % loop->window] = true;
		finish_in_order(loop);
	}
	pthread_mutex_unlock(&loop->lock);
	return NULL;
}

void parallel_in_order(size_t count, size_t threads,
		       void (*work)(void *context, size_t index, size_t worker),
		       void (*finish)(void *context, size_t index), void *context)
{
	struct ordered_loop loop = {
		.work = work,
		.finish = finish,
		.context = context,
		.count = count,
		.window = 2 * MIN(threads, PARALLEL_MAX_THREADS),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_finished = PTHREAD_COND_INITIALIZER,
	};

	run_in_threads(MIN(count, threads), take_turns_in_order, &loop);
}
