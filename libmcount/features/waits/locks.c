/*
 * Wrappers for semaphores, mutexes, conditions, read-write locks and barriers. A wrapper looks at
 * the object to see whether the call may block, but makes only the call that the program asked for.
 */
#include "libmcount/features/waits/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/param.h>

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread.h"
#include "libmcount/features/waits/bind.h"
#include "libmcount/features/waits/channels.h"
#include "libmcount/features/waits/gil.h"

/* clang-format off */
#define WRAPPED(X) \
	X(sem_open) X(sem_wait) X(sem_trywait) X(sem_timedwait) X(sem_clockwait) X(sem_post) \
	X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_timedlock) \
	X(pthread_mutex_clocklock) X(pthread_mutex_unlock) X(pthread_cond_init) \
	X(pthread_cond_destroy) X(pthread_cond_wait) X(pthread_cond_timedwait) \
	X(pthread_cond_clockwait) X(pthread_cond_signal) X(pthread_cond_broadcast) \
	X(pthread_rwlock_rdlock) X(pthread_rwlock_wrlock) X(pthread_rwlock_unlock) \
	X(pthread_barrier_wait)
/* clang-format on */

WRAPPED(WRAPPER_REAL)

#define PLACE_BITS 12

/* How a sem_t begins, from glibc 2.21. */
struct semaphore {
	uint32_t tokens;
	uint32_t waiters;
	int is_shared;
};

/* In a read-write lock's count of readers, from glibc 2.25. */
#define RWLOCK_WRITER 2u
#define RWLOCK_FLAG_BITS 3

THREAD_LOCAL struct lock_owner locks_owner;

/* These are hash tables without chains: a new entry displaces an old one in the same place. */
static const void *contended[1u << PLACE_BITS];
static struct {
	const sem_t *address;
	uint64_t name;
} named[1u << PLACE_BITS];

static size_t place_of(const void *object)
{
	return (uintptr_t)object * 0x9e3779b97f4a7c15u >> (64 - PLACE_BITS);
}

/* Most mutexes are taken often and never waited for, so syncs begin only at the first wait. */
static bool is_contended(const void *lock)
{
	return __atomic_load_n(&contended[place_of(lock)], __ATOMIC_RELAXED) == lock;
}

static void note_contended(const void *lock)
{
	__atomic_store_n(&contended[place_of(lock)], lock, __ATOMIC_SEQ_CST);
}

static sem_t *on_sem_open(const char *name, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);

	mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
	unsigned value = flags & O_CREAT ? va_arg(rest, unsigned) : 0;
	sem_t *semaphore = real_sem_open(name, flags, mode, value);

	va_end(rest);
	if (semaphore != SEM_FAILED) {
		named[place_of(semaphore)].address = semaphore;
		named[place_of(semaphore)].name = channel_hash(0, name, __builtin_strlen(name));
	}
	return semaphore;
}

static uint32_t tokens_of(const sem_t *semaphore)
{
	return __atomic_load_n(&((const struct semaphore *)semaphore)->tokens, __ATOMIC_RELAXED);
}

/* An unnamed shared semaphore is shared through fork, and so has the same address everywhere. */
static uint64_t identity_of(const sem_t *semaphore)
{
	if (!((const struct semaphore *)semaphore)->is_shared)
		return (uintptr_t)semaphore;
	return SYNC_SHARED |
	       (named[place_of(semaphore)].address == semaphore ? named[place_of(semaphore)].name
								: (uintptr_t)semaphore);
}

static bool before_semaphore(const sem_t *semaphore)
{
	if (tokens_of(semaphore))
		return false;
	if (locks_owner.object)
		sync_block(locks_owner.cause, locks_owner.object);
	else
		sync_block(CAUSE_LOCK, identity_of(semaphore));
	return true;
}

static void after_semaphore(int result, const sem_t *semaphore, bool has_blocked)
{
	if (has_blocked)
		sync_wake(sync_outcome_of(result ? errno : 0), 0);
	if (result == 0 && !locks_owner.object)
		sync_write(SYNC_ACQUIRE, MIN(tokens_of(semaphore), SYNC_REENTRANT - 1),
			   identity_of(semaphore), 0);
}

WRAPPER(int, sem_wait, bool blocks = before_semaphore(sem), after_semaphore(result, sem, blocks),
	(sem_t * sem), (sem))
WRAPPER(int, sem_trywait, , after_semaphore(result, sem, false), (sem_t * sem), (sem))
WRAPPER(int, sem_timedwait, bool blocks = before_semaphore(sem),
	after_semaphore(result, sem, blocks), (sem_t * sem, const struct timespec *end), (sem, end))
WRAPPER(int, sem_clockwait, bool blocks = before_semaphore(sem),
	after_semaphore(result, sem, blocks),
	(sem_t * sem, clockid_t clock, const struct timespec *end), (sem, clock, end))

static int on_sem_post(sem_t *semaphore)
{
	if (!locks_owner.object)
		sync_tell(SYNC_RELEASE, identity_of(semaphore));
	return real_sem_post(semaphore);
}

static bool before_mutex(const pthread_mutex_t *mutex)
{
	if (likely(!__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED)))
		return false;

	const struct ring_header *header = thread_current->ring.header;
	const struct gil *gil = gil_of_mutex(mutex);

	if (header && thread_current->process == process.serial &&
	    header->thread.tid == mutex->__data.__owner)
		return false;
	if (gil) {
		sync_block(CAUSE_GIL, gil->number);
	} else {
		note_contended(mutex);
		sync_write(SYNC_BLOCK, CAUSE_LOCK, (uintptr_t)mutex, 1);
	}
	return true;
}

static void after_mutex(int error, const pthread_mutex_t *mutex, bool has_blocked)
{
	if (has_blocked)
		sync_wake(sync_outcome_of(error), 0);
	if (unlikely(is_contended(mutex)) && !error && mutex->__data.__count <= 1)
		sync_tell(SYNC_ACQUIRE, (uintptr_t)mutex);
}

WRAPPER(int, pthread_mutex_lock, bool blocks = before_mutex(mutex),
	after_mutex(result, mutex, blocks), (pthread_mutex_t * mutex), (mutex))
WRAPPER(int, pthread_mutex_trylock, , after_mutex(result, mutex, false), (pthread_mutex_t * mutex),
	(mutex))
WRAPPER(int, pthread_mutex_timedlock, bool blocks = before_mutex(mutex),
	after_mutex(result, mutex, blocks), (pthread_mutex_t * mutex, const struct timespec *end),
	(mutex, end))
WRAPPER(int, pthread_mutex_clocklock, bool blocks = before_mutex(mutex),
	after_mutex(result, mutex, blocks),
	(pthread_mutex_t * mutex, clockid_t clock, const struct timespec *end), (mutex, clock, end))

static int on_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	if (unlikely(is_contended(mutex)) && mutex->__data.__count <= 1)
		sync_tell(SYNC_RELEASE, (uintptr_t)mutex);
	return real_pthread_mutex_unlock(mutex);
}

static int on_pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes)
{
	gil_note_condition(condition, (uintptr_t)__builtin_return_address(0));
	return real_pthread_cond_init(condition, attributes);
}

static int on_pthread_cond_destroy(pthread_cond_t *condition)
{
	gil_forget_condition(condition);
	return real_pthread_cond_destroy(condition);
}

static THREAD_LOCAL uint64_t wanted_gil_at;

static struct gil *before_condition(const pthread_cond_t *condition, const pthread_mutex_t *mutex)
{
	struct gil *gil = gil_of_condition(condition);

	if (gil) {
		wanted_gil_at = runtime_clock();
		sync_block(CAUSE_GIL, gil->number);
	} else {
		note_contended(mutex);
		sync_tell(SYNC_RELEASE, (uintptr_t)mutex);
		sync_block(CAUSE_CONDITION, (uintptr_t)condition);
	}
	return gil;
}

/* A wait for the GIL goes on until SYNC_GIL_TAKE. */
static void after_condition(int error, const pthread_cond_t *condition,
			    const pthread_mutex_t *mutex, struct gil *gil)
{
	if (gil && error == ETIMEDOUT)
		gil->asked_after = runtime_clock() - wanted_gil_at;
	if (!gil || condition == gil->taken)
		sync_wake(sync_outcome_of(error), 0);
	if (!gil)
		sync_tell(SYNC_ACQUIRE, (uintptr_t)mutex);
}

WRAPPER(int, pthread_cond_wait, struct gil *gil = before_condition(condition, mutex),
	after_condition(result, condition, mutex, gil),
	(pthread_cond_t * condition, pthread_mutex_t *mutex), (condition, mutex))
WRAPPER(int, pthread_cond_timedwait, struct gil *gil = before_condition(condition, mutex),
	after_condition(result, condition, mutex, gil),
	(pthread_cond_t * condition, pthread_mutex_t *mutex, const struct timespec *end),
	(condition, mutex, end))
WRAPPER(int, pthread_cond_clockwait, struct gil *gil = before_condition(condition, mutex),
	after_condition(result, condition, mutex, gil),
	(pthread_cond_t * condition, pthread_mutex_t *mutex, clockid_t clock,
	 const struct timespec *end),
	(condition, mutex, clock, end))

static int on_pthread_cond_signal(pthread_cond_t *condition)
{
	gil_note_signal(condition, (uintptr_t)__builtin_return_address(0));

	struct gil *gil = gil_of_condition(condition);

	if (!gil) {
		sync_tell(SYNC_SIGNAL, (uintptr_t)condition);
	} else if (condition == gil->taken) {
		gil->asked_after = 0;
		sync_write(SYNC_GIL_TAKE, gil->number, 0, 0);
	} else {
		sync_write(SYNC_GIL_DROP, gil->number, gil->asked_after, 0);
	}
	return real_pthread_cond_signal(condition);
}

static int on_pthread_cond_broadcast(pthread_cond_t *condition)
{
	sync_tell(SYNC_SIGNAL, (uintptr_t)condition);
	return real_pthread_cond_broadcast(condition);
}

static int take_shared_lock(int (*take)(pthread_rwlock_t *), pthread_rwlock_t *lock, bool writes)
{
	unsigned users = __atomic_load_n(&lock->__data.__readers, __ATOMIC_RELAXED);

	if (!(users & RWLOCK_WRITER) && !(writes && users >> RWLOCK_FLAG_BITS))
		return take(lock);
	note_contended(lock);
	sync_block(CAUSE_SHARED_LOCK, (uintptr_t)lock);

	int error = take(lock);

	sync_wake(sync_outcome_of(error), 0);
	return error;
}

static int on_pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
	return take_shared_lock(real_pthread_rwlock_rdlock, lock, false);
}

static int on_pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
	return take_shared_lock(real_pthread_rwlock_wrlock, lock, true);
}

static int on_pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
	if (unlikely(is_contended(lock)))
		sync_tell(SYNC_SIGNAL, (uintptr_t)lock);
	return real_pthread_rwlock_unlock(lock);
}

static int on_pthread_barrier_wait(pthread_barrier_t *barrier)
{
	sync_tell(SYNC_SIGNAL, (uintptr_t)barrier);
	sync_block(CAUSE_BARRIER, (uintptr_t)barrier);

	int result = real_pthread_barrier_wait(barrier);

	sync_wake(OUTCOME_DONE, 0);
	return result;
}

const struct wrapper lock_wrappers[] = { WRAPPED(WRAPPER_ROW){ 0 } };
