#include "libmcount/features/waits/gil.h"

#include <stdatomic.h>

#include "libmcount/core/process.h"
#include "libmcount/cpython/api.h"
#include "libmcount/os/lookup.h"

#define MAX_GILS 256u

/* From 3.7 each condition has its mutex after it. In 3.6 they are neighbouring variables. */
#define PAIR_SIZE (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t))
#define OLD_REACH 256u

static struct gil gils[MAX_GILS];
static _Atomic uint32_t count;
static THREAD_LOCAL bool is_probing;

/* After a tail call from a traced function, the caller is a return stub. */
static bool is_interpreter(uintptr_t caller)
{
	struct dl_phdr_info holder, own;

	return python.object && lookup_holder(caller, &holder) &&
	       (holder.dlpi_addr == python.object->l_addr ||
		(lookup_holder((uintptr_t)gils, &own) && holder.dlpi_addr == own.dlpi_addr));
}

/* A forked child or a restarted interpreter makes its GIL again in the same place, so check. */
static void add(const pthread_cond_t *freed, const pthread_cond_t *taken)
{
	if (gil_of_condition(freed))
		return;
	for (uint32_t i = 0; i < MAX_GILS; i++) {
		const pthread_cond_t *none = NULL;

		if (!__atomic_compare_exchange_n(&gils[i].freed, &none, freed, false,
						 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
			continue;
		gils[i].taken = taken;
		gils[i].number = i;
		for (uint32_t seen = count; seen <= i;)
			atomic_compare_exchange_weak(&count, &seen, i + 1);
		return;
	}
	process_gap("there are too many interpreters; waits for some GILs show as for conditions",
		    0);
}

void gil_note_condition(const pthread_cond_t *condition, uintptr_t caller)
{
	static THREAD_LOCAL const pthread_cond_t *previous;
	const pthread_cond_t *first = previous;

	previous = is_interpreter(caller) ? condition : NULL;
	if (!first || !previous)
		return;

	uintptr_t distance = (uintptr_t)condition - (uintptr_t)first;

	if (python.layout.version == PY(3, 6) ? distance + OLD_REACH < (uintptr_t)2 * OLD_REACH
					      : distance == PAIR_SIZE) {
		add(first, condition);
		previous = NULL;
	}
}

void gil_find(void)
{
	if (count || python.layout.free_threaded)
		return;
	is_probing = true;
	python.take_back(python.let_go());
	is_probing = false;
}

void gil_note_signal(const pthread_cond_t *condition, uintptr_t caller)
{
	if (is_probing)
		gil_note_condition(condition, caller);
}

void gil_forget_condition(const pthread_cond_t *condition)
{
	struct gil *gil = gil_of_condition(condition);

	if (gil) {
		gil->taken = NULL;
		__atomic_store_n(&gil->freed, NULL, __ATOMIC_RELEASE);
	}
}

struct gil *gil_of_condition(const pthread_cond_t *condition)
{
	for (uint32_t i = 0; i < count; i++)
		if (gils[i].freed == condition || gils[i].taken == condition)
			return &gils[i];
	return NULL;
}

const struct gil *gil_of_mutex(const pthread_mutex_t *mutex)
{
	bool is_old = python.layout.version == PY(3, 6);

	for (uint32_t i = 0; i < count; i++) {
		uintptr_t distance = (uintptr_t)mutex - (uintptr_t)gils[i].freed;

		if (is_old ? distance + OLD_REACH < (uintptr_t)2 * OLD_REACH
			   : distance < 2 * PAIR_SIZE)
			return &gils[i];
	}
	return NULL;
}
