#include "libmcount/os/loader_lock.h"

#include <pthread.h>

#include "libmcount/os/lookup.h"
#include "libmcount/os/sys.h"

/* The lock is in the loader's _rtld_global, at a place that differs between releases. */
#define SEARCHED_WORDS 512

static pthread_mutex_t *lock;

struct search {
	uintptr_t *words;
	size_t count;
	long tid;
};

/* dl_iterate_phdr() calls this with its lock held, so look for a mutex that this thread owns. */
static int find_held(struct dl_phdr_info *object UNUSED, size_t size UNUSED, void *argument)
{
	const struct search *search = argument;

	for (size_t i = 0; i < search->count && !lock; i++) {
		pthread_mutex_t *mutex = (pthread_mutex_t *)&search->words[i];

		if (mutex->__data.__owner == search->tid && mutex->__data.__count == 1 &&
		    mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP)
			lock = mutex;
	}
	return 1;
}

static void free_lock(void)
{
	lock->__data = (struct __pthread_mutex_s){ .__kind = PTHREAD_MUTEX_RECURSIVE_NP };
}

void loader_lock_setup(void)
{
	struct search search = { .words = lookup_anywhere("_rtld_global"), .tid = sys(gettid) };
	struct dl_phdr_info loader;

	if (!search.words || !lookup_holder((uintptr_t)search.words, &loader))
		return;
	while (search.count < SEARCHED_WORDS &&
	       lookup_segment(&loader,
			      (uintptr_t)&search.words[search.count] + sizeof(lock->__data) - 1))
		search.count++;
	dl_iterate_phdr(find_held, &search);

	/* dl_iterate_phdr() has returned, so a mutex that we still hold is some other lock. */
	if (lock && lock->__data.__owner != search.tid)
		pthread_atfork(NULL, NULL, free_lock);
}
