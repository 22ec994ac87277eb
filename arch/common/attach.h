/*
 * What attaching needs to know of the CPU: a stopped thread's registers, and the stub.
 *
 * Every CPU shows a thread that a stop has taken out of a system call in the same way. Its pc is
 * past the call, whose number and arguments can be read, and its result says whether the kernel
 * will make the call again. Only the thread that traces it may call the functions that take a tid.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "arch/attach/machine.h"

#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

/* The kernel's own results for a call that it will start again. */
#define MACHINE_RESTART_FIRST (-516) /* ERESTART_RESTARTBLOCK */
#define MACHINE_RESTART_UNLESS_HANDLED (-514)
#define MACHINE_RESTART_ALWAYS (-513)
#define MACHINE_RESTART_LAST (-512)

/* The result of the system call that the thread is leaving, and its arguments. */
unsigned long long *machine_syscall_result(machine_registers *registers);
unsigned long long *machine_syscall_argument(machine_registers *registers, int index);

static inline bool machine_will_restart(const machine_registers *registers)
{
	long result = machine_result(registers);

	return machine_syscall(registers) >= 0 && result >= MACHINE_RESTART_FIRST &&
	       result <= MACHINE_RESTART_LAST;
}

/* fork and clone are started again too, but do not wait. libc makes them with its locks held. */
static inline bool machine_is_blocked(const machine_registers *registers)
{
	return machine_will_restart(registers) &&
	       (machine_result(registers) != MACHINE_RESTART_ALWAYS ||
		machine_syscall(registers) == SYS_futex);
}

bool machine_get_registers(pid_t tid, machine_registers *registers);
bool machine_set_registers(pid_t tid, const machine_registers *registers);

/*
 * Some kernels have done with a system call before they let the thread stop, as
 * MACHINE_ENDS_CALLS_EARLY says. These make up for that, and elsewhere do nothing.
 *
 * machine_find_ended_call() finds the call that has just ended. `seen` is the number and
 * `seen_first` the first argument of one that the thread was asleep in just before, or else `seen`
 * is -1. `seen_mask` has the signals that it blocked between PTRACE_SEIZE and PTRACE_INTERRUPT.
 */
void machine_find_ended_call(pid_t tid, machine_registers *registers, long seen,
			     uint64_t seen_first, uint64_t seen_mask);

/*
 * This lets a thread that is about to make a call, as to restart it, do so and be interrupted
 * at once. It returns how many more times the thread has stopped, and gives the last wait status.
 * That is MACHINE_CALL_STOP, unless a signal has come first or the thread has ended. The thread
 * must have been seized with PTRACE_O_TRACESYSGOOD.
 */
int machine_enter_call(pid_t tid, machine_registers *registers, int *status);

#define MACHINE_CALL_STOP (SIGTRAP | 0x80)

/* Whether the process checks its returns. `status` is the text of /proc/PID/status. */
bool machine_has_shadow_stack(pid_t pid, const char *status);

/*
 * The stub blocks signals, and then is at `masked`. It makes one call, and raises MACHINE_SIGNAL
 * with its pc at `finished`. Its tracer then puts the registers and the mask back. If there is no
 * tracer by then, the stub does so itself.
 */
extern const char machine_stub[], machine_stub_masked[], machine_stub_finished[];
extern const char machine_stub_steps[], machine_stub_transferred[], machine_stub_end[];

#define MACHINE_SIGNAL SIGURG

/* The most stack that the stub itself uses. */
size_t machine_stack_need(void);

/* Where on the stack a timespec can go, which a call through the stub leaves alone. */
uint64_t machine_spare_place(const machine_registers *stopped);

/* Where on the stack `size` bytes of the caller's own can go. */
static inline uint64_t machine_data_place(const machine_registers *stopped, size_t size)
{
	return (machine_spare_place(stopped) - size) & ~(uint64_t)15;
}

/* Memory for the caller to write before machine_start_call(). */
struct machine_plan {
	struct machine_frame frame;
	uint64_t frame_place;
	uint64_t resume_pc;
	uint64_t resume_pc_place;
	machine_registers registers;
};

/* Plans a call through the stub at `stub`, on the stack below `data`. False if it cannot be now. */
bool machine_plan_call(struct machine_plan *plan, pid_t tid, const machine_registers *stopped,
		       uint64_t stub, uint64_t data, const struct machine_call *call);

bool machine_start_call(pid_t tid, const struct machine_plan *plan);

/*
 * Puts a thread that is at `finished` back as the stop found it. So the kernel, and not the stub,
 * decides whether a signal that has come meanwhile interrupts the thread's system call. `frame` is
 * the plan's, as the stub has left it.
 */
void machine_take_back(pid_t tid, const machine_registers *stopped, uint64_t stub,
		       const struct machine_frame *frame);

struct machine_rest_plan {
	struct machine_rest_frame frame; /* goes at the new stack pointer */
	machine_registers registers;
};

/*
 * Plans to make a system call that has returned a count again, on the stack below `data`, with new
 * second and third arguments. The stub adds the counts up. `transferred` is the address of that
 * label, and the thread's pc must be written to `frame.resume_pc_place`.
 */
bool machine_plan_rest(struct machine_rest_plan *plan, pid_t tid, const machine_registers *stopped,
		       uint64_t transferred, uint64_t data, const uint64_t arguments[2]);

/* Turns the registers at `transferred` into the program's, with the count so far as the result. */
void machine_leave_rest(machine_registers *registers, const struct machine_rest_frame *frame,
			uint64_t pc);
