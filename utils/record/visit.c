#include "utils/record/visit.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/runtime.h"
#include "utils/record/header.h"
#include "utils/record/permission.h"
#include "utils/record/stub.h"
#include "utils/record/transfer.h"

#define RETRY_US 200
#define ROUNDS_PER_REFRESH 50

/*
 * A thread that waits for a mutex may hold another of libc's, and one in a write is cut short if
 * xtrace dies at the wrong moment. So these are the last resort.
 */
#define RESORT_PATIENCE 1000000000u

/* The broker or another xtrace may have the thread for a moment. */
#define MAX_REFUSALS 100

/* For the call itself. A thread that is alone runs all of the beginning. */
#define STACK_NEED 16384
#define STACK_NEED_ALONE 131072

#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))

/* A blocked fault kills. setuid() waits for each thread to take glibc's own signal 33. */
#define NEVER_BLOCKED                                                                              \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |      \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(33))

enum outcome {
	MISSED,
	REFUSED,
	MADE,
	FAILED
};

/* Code that may hold a lock which the call needs, or may be in the middle of changing the heap. */
static bool is_delicate(const struct peer *peer, uint64_t pc)
{
	static const char *const signs[] = { "malloc", "_rtld_global", "pthread_create", "dlopen" };
	const struct peer_object *object = peer_object_at(peer, pc);

	for (size_t i = 0; object && i < COUNT_OF(signs); i++)
		if (peer_symbol(peer, object, signs[i], NULL))
			return true;
	return !object;
}

/* A coroutine's stack may be tiny, and has nothing to show where it ends. A thread's has a guard.
 */
static bool has_stack_room(const struct peer *peer, uint64_t sp, size_t need)
{
	const struct peer_mapping *stack = peer_mapping_at(peer, sp);
	const struct peer_mapping *guard = stack ? peer_mapping_at(peer, stack->start - 1) : NULL;

	if (stack && strcmp(stack->path, "[stack]") == 0)
		return true;
	return guard && strcmp(guard->rights, "---p") == 0 &&
	       sp - stack->start >= need + machine_stack_need();
}

/* `registers` are the thread's as the program knows them. */
static bool is_safe(const struct host *host, const struct tracee *tracee,
		    const machine_registers *registers, struct attach_scene *scene)
{
	bool is_blocked = machine_is_blocked(registers);

	if (tracee->signal || tracee->is_in_group_stop || tracee->has_ended ||
	    (!is_blocked && is_delicate(&host->peer, machine_pc(registers))))
		return false;

	struct procfs_text status = procfs_read(tracee->tid, "status");
	uint64_t pc;

	*scene = (struct attach_scene){
		.thread.pc = machine_pc(registers) -
			     (machine_will_restart(registers) ? ARCH_SYSCALL_SIZE : 0),
		.thread.sp = machine_sp(registers),
		.thread.fp = machine_fp(registers),
		.thread.link = machine_link(registers),
		.is_blocked = is_blocked,
		.is_alone = procfs_number(&status, "Threads") == 1,
	};

	/* A wait that has begun since the thread was looked at may be for one of libc's locks. */
	if (is_blocked && machine_syscall(registers) == SYS_futex &&
	    (tracee->syscall < 0 || !tracee_is_in_same_sleep(tracee, &status)))
		return false;
	return has_stack_room(&host->peer, machine_sp(&tracee->registers),
			      scene->is_alone ? STACK_NEED_ALONE : STACK_NEED) &&
	       !tracee_interrupted_pcs(tracee, &host->peer, &status, &pc, 1) &&
	       !host_is_loading(host);
}

/* The one step that commits the thread is the last, so that dying before or after does no harm. */
static bool send_off(struct host *host, const struct tracee *tracee, struct visit *visit,
		     const struct attach_scene *scene, uint64_t *frame)
{
	const struct peer *peer = &host->peer;
	size_t size = visit->request ? offsetof(struct attach_request, folder) +
					       strlen(visit->request->folder) + 1
				     : 0;
	uint64_t data = machine_data_place(&tracee->registers, size);
	struct machine_call call = { .function = visit->function,
				     .find_errno = host->functions[HOST_ERRNO],
				     .blocked = ~NEVER_BLOCKED };

	memcpy(call.arguments, visit->arguments, sizeof(call.arguments));
	if (visit->request) {
		visit->request->scene = *scene;
		call.arguments[0] = data;
	}
	visit->made_thread = visit->thread_argument && !scene->is_alone;
	if (visit->made_thread) {
		call.function = host->functions[HOST_THREAD_CREATE];
		memcpy(call.arguments,
		       (uint64_t[]){ visit->thread_place, 0, visit->function,
				     visit->thread_argument },
		       4 * sizeof(uint64_t));
	}

	struct machine_plan plan;

	if (!machine_plan_call(&plan, tracee->tid, &tracee->registers, host->stub, data, &call))
		return false;
	*frame = plan.frame_place;
	return stub_write(peer, host->stub) &&
	       (!size || peer_write(peer, data, visit->request, size)) &&
	       peer_write(peer, plan.frame_place, &plan.frame, sizeof(plan.frame)) &&
	       peer_write(peer, plan.resume_pc_place, &plan.resume_pc, sizeof(plan.resume_pc)) &&
	       machine_start_call(tracee->tid, &plan);
}

static void take_back(const struct host *host, const struct tracee *tracee, uint64_t place)
{
	struct machine_frame frame;

	if (peer_read(&host->peer, place, &frame, sizeof(frame)))
		machine_take_back(tracee->tid, &tracee->registers, host->stub, &frame);
}

static enum outcome follow(const struct host *host, struct tracee *tracee, struct visit *visit,
			   uint64_t frame, struct error *error)
{
	machine_registers now;
	int status;

	for (long signal = 0; ptrace(PTRACE_CONT, tracee->tid, 0, signal) == 0 &&
			      tracee_wait(tracee->tid, &status) &&
			      machine_get_registers(tracee->tid, &now);) {
		uint64_t offset = machine_pc(&now) - host->stub;

		signal = WSTOPSIG(status);
		if (status >> 16 == PTRACE_EVENT_STOP && signal != SIGTRAP) {
			error_set(error,
				  "process %d has been stopped; send it SIGCONT and try again",
				  host->peer.pid);
			return FAILED;
		}
		if (status >> 16) {
			signal = 0;
		} else if (offset < (uint64_t)(machine_stub_masked - machine_stub)) {
			tracee->signal = (int)signal;
			machine_set_registers(tracee->tid, &tracee->registers);
			return MISSED;
		} else if (offset == (uint64_t)(machine_stub_finished - machine_stub) &&
			   signal == MACHINE_SIGNAL) {
			visit->result = machine_call_result(&now);
			take_back(host, tracee, frame);
			return MADE;
		}
	}
	visit_report_gone(host, error);
	return FAILED;
}

static enum outcome try_thread(struct host *host, struct tracee *tracee, struct visit *visit,
			       struct error *error)
{
	enum outcome outcome = MISSED;
	struct attach_scene scene;
	uint64_t frame;

	if (!tracee_interrupt(tracee))
		return errno == ESRCH ? MISSED : REFUSED;
	if (!tracee_await(tracee))
		return MISSED;

	machine_registers own = transfer_carry_on(tracee, &host->peer);

	if (is_safe(host, tracee, &own, &scene) && send_off(host, tracee, visit, &scene, &frame))
		outcome = follow(host, tracee, visit, frame, error);
	tracee_release(tracee);
	return outcome;
}

/* Sleepers come first, since to borrow one holds nothing up. */
static enum outcome try_threads(struct host *host, struct visit *visit, bool takes_any,
				struct error *error)
{
	AUTO_FREE number_array threads = peer_threads(host->peer.pid);
	enum outcome outcome = MISSED;
	struct tracee tracee;

	for (int takes_running = 0; takes_running <= 1; takes_running++) {
		array_for_each(tid, &threads) {
			if (outcome != MISSED)
				return outcome;
			if ((!visit->wants_main_thread || (pid_t)*tid == host->peer.pid) &&
			    tracee_look(&tracee, (pid_t)*tid) && transfer_survives_stop(&tracee) &&
			    (tracee.syscall < 0) == takes_running &&
			    (takes_any || !(tracee.waits_for_mutex || tracee.would_be_cut_short)))
				outcome = try_thread(host, &tracee, visit, error);
		}
	}
	return outcome;
}

bool visit_report_gone(const struct host *host, struct error *error)
{
	return error_set(error, "process %d ended or executed another program as xtrace attached",
			 host->peer.pid);
}

bool visit_make(struct host *host, struct visit *visit, struct error *error)
{
	uint64_t began = header_read_clock(CLOCK_MONOTONIC), now = began;
	unsigned refusals = 0;

	for (unsigned round = 0; now - began < VISIT_PATIENCE; round++) {
		if (!peer_is_there(&host->peer))
			return visit_report_gone(host, error);
		if (round % ROUNDS_PER_REFRESH == 0)
			peer_refresh(&host->peer);

		enum outcome outcome =
			try_threads(host, visit, now - host->opened_at > RESORT_PATIENCE, error);

		if (outcome == MADE || outcome == FAILED)
			return outcome == MADE;
		if (outcome == REFUSED && ++refusals == MAX_REFUSALS)
			return permission_explain(host->peer.pid, error);
		usleep(RETRY_US);
		now = header_read_clock(CLOCK_MONOTONIC);
	}
	return error_set(
		error,
		"for %u s, no thread of process %d was at a point where it could safely be "
		"borrowed, as when each is inside libc or in a signal handler; xtrace stacks "
		"shows where they are",
		(unsigned)(VISIT_PATIENCE / 1000000000), host->peer.pid);
}
