#include "libmcount/python/stack.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread.h"
#include "libmcount/cpython/api.h"
#include "libmcount/os/lookup.h"

#define LARGEST_AREA ((size_t)1 << 30)
#define SMALLEST_AREA ((size_t)32 << 20)

/*
 * The stack kept for C code below the last Python frame: a share of the whole, within bounds. C
 * code would have nearly all of it untraced, so a thread that can move to another area keeps more.
 */
#define RESERVE ((size_t)8 << 20)
#define RESERVE_SHARE 4
#define LEAST_RESERVE ((size_t)256 << 10)
#define MOVING_RESERVE_FACTOR 2

/* The main thread's stack is extended once this much is used, so that C code loses next to none. */
#define FIRST_LOOK ((size_t)512 << 10)

/* More than the C stack that a call between Python functions takes in an optimised build. */
#define LARGE_FRAME 2048

/* More than sys() takes below its caller's stack pointer while the kernel runs. */
#define SYSCALL_ROOM (512 + ARCH_SYSCALL_STACK)

#define STACK_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK)

struct area {
	uintptr_t low;
	size_t size;
};

/* What a thread does when it first passes `stack_floor`. */
enum plan {
	PLAN_STAY,     /* nothing, until its stack is about to run out */
	PLAN_LEAVE,    /* moves to a separate area at once */
	PLAN_EXTEND,   /* extends its stack; for the main thread */
	PLAN_EXTENDED, /* has already tried to extend it */
};

static THREAD_LOCAL enum plan plan;
THREAD_LOCAL uintptr_t stack_floor = UINTPTR_MAX;
static THREAD_LOCAL struct area current; /* the area that the thread runs on; size 0 if unknown */

/* A LARGEST_AREA kept from its last use, as a loop may call across the floor again and again. */
static _Atomic uintptr_t spare;

static atomic_bool has_machine; /* a virtual machine is loaded that checks threads' stacks */
static _Atomic uintptr_t lowest_readable; /* in the main thread's stack, as far as is known */

static bool is_main_thread(void)
{
	return sys(gettid) == sys(getpid);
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

void stack_note_library(const struct link_map *library)
{
	/* Java, .NET, Mono, Julia, Ruby and Boehm's collector. */
	static const char *const machines[] = { "JNI_CreateJavaVM", "coreclr_initialize",
						"mono_jit_init",    "jl_init",
						"ruby_init",	    "GC_init" };

	for (size_t i = 0; i < COUNT_OF(machines); i++) {
		if (lookup_in(library, machines[i])) {
			has_machine = true;
			lowest_readable = UINTPTR_MAX;
		}
	}
}

/* 3.14.0 watches the stack pointer, but has no function that tells it of another stack. */
static bool must_stay(void)
{
	return has_machine || (python.layout.version >= PY(3, 14) && !python.protect_stack);
}

static uintptr_t floor_with(size_t factor)
{
	size_t reserve = factor * MAX(current.size / RESERVE_SHARE, LEAST_RESERVE);

	return current.low + MIN(MIN(reserve, RESERVE), current.size - current.size / 8);
}

/* How low Python frames may go in the current area. */
static uintptr_t last_floor(void)
{
	return floor_with(1);
}

/* The address at which Python frames move on to another area, if they can. */
static uintptr_t moving_floor(void)
{
	return floor_with(MOVING_RESERVE_FACTOR);
}

/* The JVM puts guard pages 1 MiB down the main thread's stack, so probe a little way ahead. */
static uintptr_t floor_above_guard(void)
{
	uintptr_t here = arch_stack_pointer() & -arch_page_size();
	uintptr_t low = MIN(lowest_readable, here);

	while (low > MAX(here - 2 * LEAST_RESERVE, current.low) &&
	       sys_is_readable((void *)(low - arch_page_size())))
		low -= arch_page_size();
	lowest_readable = low;
	return low + LEAST_RESERVE;
}

/* pthread_getattr_np makes system calls, and for the main thread it reads /proc. */
static bool may_ask_libc(void)
{
	static const long for_main[] = { SYS_openat, SYS_fstat, SYS_newfstatat,
					 SYS_read,   SYS_close, SYS_prlimit64 };

	for (size_t i = 0; i < COUNT_OF(for_main); i++)
		if (!sys_is_allowed(for_main[i]) && is_main_thread())
			return false;
	return sys_is_allowed(SYS_sched_getaffinity);
}

static void learn_own_stack(void)
{
	pthread_attr_t attributes;
	struct area area = { 0 };

	if (may_ask_libc() && pthread_getattr_np(pthread_self(), &attributes) == 0) {
		pthread_attr_getstack(&attributes, (void **)&area.low, &area.size);
		pthread_attr_destroy(&attributes);
	}
	current = area;
	stack_floor = moving_floor();

	uintptr_t top = area.low + area.size;

	/*
	 * Greenlets need one unbroken stack, so if they may outgrow this one, all frames go in an
	 * area. But if the hook has not always been there, some may be on this one already.
	 */
	if (is_main_thread()) {
		plan = PLAN_EXTEND;
		stack_floor = MAX(stack_floor, top - MIN(area.size / 8, FIRST_LOOK));
	} else if (has_greenlets() && !runtime.is_late && !thread_generation &&
		   (size_t)python.recursion_limit() > (top - last_floor()) / LARGE_FRAME) {
		plan = PLAN_LEAVE;
		stack_floor = top;
	}
}

/* Maps the largest area that it can, ending at `end` if that is given, above a guard page. */
static struct area map_area(uintptr_t end)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	/* If address space is limited, take as little of the program's as possible. */
	sys(prlimit64, 0, RLIMIT_AS, NULL, &limit);
	for (size_t size = limit.rlim_cur == RLIM_INFINITY ? LARGEST_AREA : SMALLEST_AREA;
	     size >= SMALLEST_AREA; size /= 2) {
		long low = sys(mmap, end ? end - size : 0, size, PROT_READ | PROT_WRITE,
			       STACK_FLAGS | (end ? MAP_FIXED_NOREPLACE : 0), -1, 0);

		if (low < 0)
			continue;
		if (!end || (uintptr_t)low + size == end) {
			sys(mprotect, low, arch_page_size(), PROT_NONE);
			return (struct area){ (uintptr_t)low, size };
		}
		sys(munmap, low, size); /* before 4.17 the kernel takes the address as a hint */
	}
	return (struct area){ 0 };
}

/*
 * The kernel grows a stack neither past its limit nor right up to another mapping. So besides the
 * new area, map the part of the old stack that is still unused.
 */
static void extend_in_place(void)
{
	uintptr_t unused_end = (arch_stack_pointer() - SYSCALL_ROOM) & -arch_page_size();

	(void)*(volatile char *)unused_end;

	struct area area = map_area(current.low);

	if (!area.size)
		return;
	if (sys(mmap, current.low, unused_end - current.low, PROT_READ | PROT_WRITE,
		STACK_FLAGS | MAP_FIXED, -1, 0) < 0) {
		sys(munmap, area.low, area.size);
		return;
	}
	current = (struct area){ area.low, area.size + current.size };
	tell_interpreter();
}

static bool call_in_area(void (*function)(void *), void *argument)
{
	struct area area = { atomic_exchange(&spare, 0), LARGEST_AREA }, outer = current;
	uintptr_t outer_floor = stack_floor, none = 0;
	enum plan outer_plan = plan;

	if (!area.low)
		area = map_area(0);
	if (!area.size)
		return false;
	current = area;
	stack_floor = moving_floor();
	plan = PLAN_STAY;
	tell_interpreter();
	arch_call_on_stack(function, argument, (void *)(area.low + area.size));
	current = outer;
	stack_floor = outer_floor;
	plan = outer_plan;
	tell_interpreter();
	if (area.size != LARGEST_AREA || !atomic_compare_exchange_strong(&spare, &none, area.low))
		sys(munmap, area.low, area.size);
	return true;
}

bool stack_call_with_room(void (*function)(void *), void *argument)
{
	if (stack_floor == UINTPTR_MAX)
		runtime_run(learn_own_stack);

	/* A coroutine library may have moved the thread to a stack whose size is unknown. */
	if (arch_stack_pointer() - current.low >= current.size || !stack_is_low()) {
		function(argument);
		return true;
	}
	if (plan == PLAN_LEAVE && !must_stay() && call_in_area(function, argument))
		return true;
	if (plan == PLAN_EXTEND && !must_stay()) {
		extend_in_place();
		plan = PLAN_EXTENDED;
	}

	bool may_move = !must_stay() && !has_greenlets();
	bool may_be_guarded = has_machine && (plan == PLAN_EXTEND || plan == PLAN_EXTENDED);
	uintptr_t floor = may_be_guarded ? MAX(last_floor(), floor_above_guard()) : last_floor();
	uintptr_t outer_floor = stack_floor;

	if (may_move && arch_stack_pointer() >= moving_floor())
		floor = moving_floor();
	else if (may_move && call_in_area(function, argument))
		return true;
	if (arch_stack_pointer() < floor)
		return false;

	/* Lower the floor for this call only: a virtual machine may be loaded before the next. */
	stack_floor = floor;
	function(argument);
	stack_floor = outer_floor;
	return true;
}
