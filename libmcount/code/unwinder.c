#include "libmcount/code/unwinder.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "arch/stubs.h"
#include "libmcount/code/cfi.h"
#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"

#define LIBRARY "libunwind.so.8"

#define FORK_STEP_US 100
#define FORK_STEPS 10000

static struct {
	int (*get_context)(ucontext_t *context);
	int (*init)(void *cursor, ucontext_t *context);
	int (*step)(void *cursor);
	int (*get_register)(void *cursor, int number, uintptr_t *value);
	int (*get_function)(void *cursor, void *description);
	bool is_loaded;
} library;

/* The start of unw_accessors_t. */
struct accessors {
	void *others[3];
	int (*access_memory)(void *space, uintptr_t address, uintptr_t *value, int writes,
			     void *argument);
};

static THREAD_LOCAL uintptr_t readable_page;

static int access_memory(void *space UNUSED, uintptr_t address, uintptr_t *value, int writes,
			 void *argument UNUSED)
{
	uintptr_t page = address / ARCH_MIN_PAGE_SIZE;

	if (address % sizeof(*value) &&
	    (address + sizeof(*value) - 1) / ARCH_MIN_PAGE_SIZE != page &&
	    !sys_is_readable((const void *)((page + 1) * ARCH_MIN_PAGE_SIZE)))
		return -1;
	if (!page ||
	    (page != readable_page && !sys_is_readable((const void *)(page * ARCH_MIN_PAGE_SIZE))))
		return -1;
	readable_page = page;
	memcpy(writes ? (void *)address : value, writes ? value : (void *)address, sizeof(*value));
	return 0;
}

static long next_free_descriptor(long fd)
{
	while (sys(fcntl, fd, F_GETFD) >= 0)
		fd++;
	return fd;
}

/*
 * libunwind tests addresses by writing them to a pipe of its own. If the program closed every
 * descriptor and opened others, libunwind would read and write those. So give libunwind our own
 * test, and close the pipe that it opens as it starts.
 */
static bool replace_pipe(void *handle)
{
	struct accessors *(*get_accessors)(void *space) = dlsym(handle, ARCH_UNWIND_GET_ACCESSORS);
	void **space = dlsym(handle, ARCH_UNWIND_LOCAL "local_addr_space");
	long reader = next_free_descriptor(0), writer = next_free_descriptor(reader + 1);
	ucontext_t context;
	uintptr_t cursor[ARCH_UNWIND_CURSOR_WORDS];

	if (!get_accessors || !space || library.get_context(&context) < 0 ||
	    library.init(cursor, &context) < 0)
		return false;
	get_accessors(*space)->access_memory = access_memory;
	if (sys(fcntl, reader, F_GETPIPE_SZ) > 0 && sys(fcntl, writer, F_GETPIPE_SZ) > 0) {
		sys(close, reader);
		sys(close, writer);
	}
	return true;
}

/* A wheel has its own copy beside the runtime. */
static void *open_library(void)
{
	const char *own = control_string(recording.control, CONTROL_RUNTIME, NULL);
	const char *slash = own ? strrchr(own, '/') : NULL;
	char path[PATH_MAX];
	void *handle = NULL;

	if (slash && snprintf(path, sizeof(path), "%.*s/" LIBRARY, (int)(slash - own), own) > 0)
		handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	return handle ? handle : dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
}

/*
 * libunwind has locks of its own, which a child must not inherit held. So fork waits for the
 * threads that are unwinding, and new unwinders wait for the fork. Either side may hold a lock that
 * the other needs, such as an instrumented allocator's, so both waits time out.
 */
static atomic_int unwinding, forking;
static THREAD_LOCAL bool is_forking;
static uint32_t counted_process; /* the first_serial of the process that the counts are for */
static bool may_be_locked;

static void wait_for_none(const atomic_int *count, int *steps)
{
	for (; *count && *steps < FORK_STEPS; ++*steps)
		sys_sleep(FORK_STEP_US);
}

/* Not every way of making a child runs fork's handlers, so each backtrace calls this too. */
static void notice_new_process(void)
{
	if (__atomic_load_n(&counted_process, __ATOMIC_ACQUIRE) == process.first_serial)
		return;
	may_be_locked |= atomic_exchange(&unwinding, 0) != 0;
	forking = 0;
	__atomic_store_n(&counted_process, process.first_serial, __ATOMIC_RELEASE);
}

static void before_fork(void)
{
	int steps = 0;

	notice_new_process();
	is_forking = true;
	forking++;
	wait_for_none(&unwinding, &steps);
}

static void after_fork_in_parent(void)
{
	forking--;
	is_forking = false;
}

static void after_fork_in_child(void)
{
	notice_new_process();
	is_forking = false;
}

static void begin_unwinding(void)
{
	for (int steps = is_forking ? FORK_STEPS : 0;; unwinding--) {
		wait_for_none(&forking, &steps);
		unwinding++;
		if (!forking || steps == FORK_STEPS)
			return;
	}
}

static void load(void)
{
	void *handle = open_library();

	library.is_loaded =
		handle && (library.get_context = arch_context_getter(handle)) &&
		(library.init = dlsym(handle, ARCH_UNWIND_LOCAL "init_local")) &&
		(library.step = dlsym(handle, ARCH_UNWIND_LOCAL "step")) &&
		(library.get_register = dlsym(handle, ARCH_UNWIND_LOCAL "get_reg")) &&
		(library.get_function = dlsym(handle, ARCH_UNWIND_LOCAL "get_proc_info")) &&
		replace_pipe(handle);
	counted_process = process.first_serial;
	if (library.is_loaded)
		pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);

	/* Clear any error of ours, so that the program's dlerror() does not return it. */
	dlerror();
}

/* Loads libunwind early, since the first backtrace may come inside malloc or a signal handler. */
__attribute__((constructor)) void unwinder_load(void)
{
	if (!library.is_loaded && recording.control &&
	    control_string(recording.control, CONTROL_BACKTRACE, NULL))
		runtime_run(load);
}

static void keep_registers(struct unwinder *unwinder)
{
	static const int kept[][2] = ARCH_UNWIND_KEPT;
	uintptr_t values[COUNT_OF(kept)] = { 0 };

	for (size_t i = 0; i < COUNT_OF(kept); i++)
		library.get_register(unwinder->cursor, kept[i][0], &values[i]);
	for (size_t i = 0; i < COUNT_OF(kept); i++)
		arch_context_set(&unwinder->context, kept[i][1], values[i]);
}

/* libunwind 1.6 cannot step out of a stub, so it is started afresh beyond one. */
static bool restart(struct unwinder *unwinder, struct cfi_frame frame)
{
	keep_registers(unwinder);
	unwinder->ip = arch_is_stub(frame.ip) ? *arch_stub_target(frame.ip) : frame.ip;
	unwinder->sp = frame.sp;
	arch_context_move(&unwinder->context, unwinder->ip, frame.sp, frame.fp);
	return unwinder->ip && library.init(unwinder->cursor, &unwinder->context) == 0;
}

static bool read_frame(struct unwinder *unwinder, struct cfi_frame *frame)
{
	*frame = (struct cfi_frame){ 0 };
	library.get_register(unwinder->cursor, ARCH_UNWIND_FP, &frame->fp);
	return library.get_register(unwinder->cursor, ARCH_UNWIND_LINK, &frame->ip) >= 0 &&
	       library.get_register(unwinder->cursor, ARCH_UNWIND_SP, &frame->sp) >= 0;
}

/* libunwind 1.6 cannot read the rules of a function that signs its return address either. */
static bool step_if_signed(struct unwinder *unwinder, struct cfi_frame *frame)
{
	struct eh_rules rules;

	return ARCH_HAS_LINK_REGISTER && read_frame(unwinder, frame) &&
	       cfi_find_rules(frame->ip, &rules) && rules.is_signed && cfi_step(frame, frame);
}

bool unwinder_step(struct unwinder *unwinder)
{
	struct cfi_frame frame;

	if (step_if_signed(unwinder, &frame))
		return restart(unwinder, frame);
	if (library.step(unwinder->cursor) <= 0 || !read_frame(unwinder, &frame))
		return false;
	unwinder->ip = frame.ip;
	unwinder->sp = frame.sp;
	return arch_is_stub(frame.ip) ? restart(unwinder, frame) : frame.ip != 0;
}

bool unwinder_return(struct unwinder *unwinder)
{
	struct cfi_frame frame;

	if (!read_frame(unwinder, &frame))
		return false;
	frame.ip = *(const uintptr_t *)frame.sp;
	frame.sp += sizeof(frame.ip);
	return restart(unwinder, frame);
}

uintptr_t unwinder_function(struct unwinder *unwinder)
{
	uintptr_t description[16]; /* room for an unw_proc_info_t; start_ip is first */

	return library.get_function(unwinder->cursor, description) < 0 ? 0 : description[0];
}

static bool leave_runtime(struct unwinder *unwinder)
{
	do {
		if (!unwinder_step(unwinder))
			return false;
	} while (runtime_contains(unwinder->ip));
	return true;
}

void unwinder_run(void (*walk)(struct unwinder *unwinder, void *argument), void *argument)
{
	static bool has_complained;
	struct unwinder unwinder;
	int cancelling;

	if (!library.is_loaded) {
		if (!has_complained)
			process_gap("--backtrace needs " LIBRARY ", which is not installed or was "
				    "not yet loaded; backtraces are missing",
				    0);
		has_complained = true;
		return;
	}
	notice_new_process();
	if (may_be_locked) {
		process_gap("the process was forked while another thread took a backtrace, so its "
			    "own are missing",
			    0);
		return;
	}
	readable_page = 0;
	begin_unwinding();

	/* libunwind may reach a cancellation point, which the program does not expect here. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
	if (library.get_context(&unwinder.context) >= 0 &&
	    library.init(unwinder.cursor, &unwinder.context) >= 0 && leave_runtime(&unwinder))
		walk(&unwinder, argument);
	unwinding--;
	pthread_setcancelstate(cancelling, NULL);
}
