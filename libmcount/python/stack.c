#include "libmcount/python/stack.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "libmcount/python/api.h"
#include "libmcount/runtime.h"
#include "libmcount/thread.h"

#define LARGEST_AREA ((size_t)1 << 30)
#define SMALLEST_AREA ((size_t)32 << 20)

/* What is always left below a Python frame for C code: the usual size of a whole stack. */
#define RESERVE ((size_t)8 << 20)

/* What the hook may take of a thread's own stack: enough for the default recursion limit. */
#define ALLOWANCE ((size_t)512 << 10)
#define ALLOWANCE_SHARE 8

#define STACK_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK)

struct area {
	uintptr_t low;
	size_t size;
};

THREAD_LOCAL uintptr_t stack_floor = UINTPTR_MAX;
static THREAD_LOCAL struct area current; /* the one that the thread runs on; size 0 if unknown */

/* A LARGEST_AREA kept from its last use, as a loop may call across the floor again and again. */
static _Atomic uintptr_t spare;

static bool is_main_thread(void)
{
	return sys(gettid) == sys(getpid);
}

static void use(struct area area)
{
	current = area;
	stack_floor = area.low + RESERVE;
}

/* From 3.14 the interpreter watches the stack pointer itself. */
static void tell_interpreter(void)
{
	if (python.protect_stack)
		python.protect_stack(python.thread_state(), (void *)current.low, current.size);
}

static bool has_greenlets(void)
{
	return python_item(python.sys_get("modules"), "greenlet") != NULL;
}

static void learn_own_stack(void *unused)
{
	pthread_attr_t attributes;
	struct area area = { 0 };

	(void)unused;
	if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
		pthread_attr_getstack(&attributes, (void **)&area.low, &area.size);
		pthread_attr_destroy(&attributes);
	}
	current = area;

	size_t allowance =
		area.size / ALLOWANCE_SHARE < ALLOWANCE ? area.size / ALLOWANCE_SHARE : ALLOWANCE;
	uintptr_t here = arch_stack_pointer();

	stack_floor = (here - area.low < area.size ? here : area.low + area.size) - allowance;

	/*
	 * Greenlets need one unbroken stack, so where they may run, all frames go in the area. But
	 * if the hook has not always been there, some may be on the thread's own already.
	 */
	if (!is_main_thread() && has_greenlets() && !runtime.is_late && !thread_generation)
		stack_floor = area.low + area.size;
}

/* Maps the largest area that it can, ending at `end` if that is given, above a guard page. */
static struct area map_area(uintptr_t end)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	/* Address space that is limited belongs to the program. */
	sys(prlimit64, 0, RLIMIT_AS, NULL, &limit);
	for (size_t size = limit.rlim_cur == RLIM_INFINITY ? LARGEST_AREA : SMALLEST_AREA;
	     size >= SMALLEST_AREA; size /= 2) {
		long low = sys(mmap, end ? end - size : 0, size, PROT_READ | PROT_WRITE,
			       STACK_FLAGS | (end ? MAP_FIXED_NOREPLACE : 0), -1, 0);

		if (low < 0)
			continue;
		if (!end || (uintptr_t)low + size == end) {
			sys(mprotect, low, ARCH_PAGE_SIZE, PROT_NONE);
			return (struct area){ (uintptr_t)low, size };
		}
		sys(munmap, low, size); /* before 4.17 the kernel takes the address as a hint */
	}
	return (struct area){ 0 };
}

/* The kernel grows a stack neither past its limit nor up to a neighbour, so map the rest too. */
static bool extend_in_place(void)
{
	uintptr_t unused_end = (arch_stack_pointer() - 512) & -(uintptr_t)ARCH_PAGE_SIZE;

	(void)*(volatile char *)unused_end;

	struct area area = map_area(current.low);

	if (!area.size)
		return false;
	if (sys(mmap, current.low, unused_end - current.low, PROT_READ | PROT_WRITE,
		STACK_FLAGS | MAP_FIXED, -1, 0) < 0) {
		sys(munmap, area.low, area.size);
		return false;
	}
	use((struct area){ area.low, area.size + current.size });
	tell_interpreter();
	return true;
}

static void call_in_area(void (*function)(void *), void *argument)
{
	struct area area = { atomic_exchange(&spare, 0), LARGEST_AREA }, outer = current;
	uintptr_t outer_floor = stack_floor, none = 0;

	if (!area.low)
		area = map_area(0);
	if (!area.size) {
		function(argument);
		return;
	}
	use(area);
	tell_interpreter();
	arch_call_on_stack(function, argument, (void *)(area.low + area.size));
	current = outer;
	stack_floor = outer_floor;
	tell_interpreter();
	if (area.size != LARGEST_AREA || !atomic_compare_exchange_strong(&spare, &none, area.low))
		sys(munmap, area.low, area.size);
}

void stack_call_with_room(void (*function)(void *), void *argument)
{
	if (stack_floor == UINTPTR_MAX)
		runtime_call(learn_own_stack, NULL);

	/* Greenlets may have frames here after all: stay while it lasts. */
	uintptr_t last_floor = current.low + current.size / ALLOWANCE_SHARE;

	if (stack_is_low() && stack_floor > last_floor &&
	    stack_floor < current.low + current.size && !is_main_thread() && has_greenlets())
		stack_floor = last_floor;

	/* A coroutine library may have moved the thread to a stack whose size is unknown. */
	bool known = arch_stack_pointer() - current.low < current.size;

	if (!known || !stack_is_low() || (is_main_thread() && extend_in_place()))
		function(argument);
	else
		call_in_area(function, argument);
}
