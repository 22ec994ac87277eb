#include "utils/stacks/registers.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/record/procfs.h"

/* A thread that is deep in the kernel, or starved of the CPU, gets about two seconds to stop. */
#define POLL_MICROSECONDS 50
#define POLLS 20000

/* For how long a thread that has gone to sleep is given to wake again. */
#define WAKE_POLLS 20

/* The line ends with the stack pointer and the instruction pointer, or else is "running". */
bool registers_of_blocked(pid_t tid, struct registers *registers)
{
	static const unsigned last_first[] = { ARCH_UNWIND_IP, ARCH_UNWIND_SP };
	struct procfs_text line = procfs_read(tid, "syscall");

	*registers = (struct registers){ 0 };
	for (size_t i = 0; i < COUNT_OF(last_first); i++) {
		char *space = strrchr(line.text, ' ');

		if (!space)
			return false;
		registers_set(registers, last_first[i], strtoull(space + 1, NULL, 16));
		*space = '\0';
	}
	return true;
}

static bool wait_for_stop(pid_t tid, int *status)
{
	for (int poll = 0; poll < POLLS; poll++) {
		pid_t result = waitpid(tid, status, __WALL | WNOHANG);

		if (result) {
			errno = ESRCH;
			return result == tid && WIFSTOPPED(*status);
		}
		usleep(POLL_MICROSECONDS);
	}
	errno = ETIMEDOUT;
	return false;
}

static void take_all(struct registers *registers, const machine_registers *stopped)
{
	arch_number_registers(machine_raw(stopped), registers->values);
	registers->known = ALL_REGISTERS;
}

/* The thread may have begun to block just before the stop, and failed with EINTR for it. */
static void undo_interruption(pid_t tid, machine_registers *stopped, int signal)
{
	if (machine_result(stopped) != -EINTR || tracee_handles(tid, signal))
		return;
	machine_find_ended_call(tid, stopped, -1, 0, UINT64_MAX);
	if (machine_syscall(stopped) < 0 || machine_syscall(stopped) == SYS_close)
		return;
	*machine_syscall_result(stopped) = (unsigned long long)MACHINE_RESTART_UNLESS_HANDLED;
	machine_set_registers(tid, stopped);
}

bool registers_stop(pid_t tid, struct registers *registers, int *signal)
{
	machine_registers stopped;
	int status;

	*registers = (struct registers){ 0 };
	if (tracee_is_transferring(tid)) {
		errno = EBUSY;
		return false;
	}

	/* That watch ends at the first sleep, where a busy thread should not be shown. */
	for (int poll = 0; registers_of_blocked(tid, registers); poll++) {
		errno = EAGAIN;
		if (poll == WAKE_POLLS)
			return false;
		usleep(POLL_MICROSECONDS);
	}
	if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0 ||
	    !wait_for_stop(tid, &status))
		return false;

	/* A signal may have come first, and then it is ours to deliver. */
	*signal = status >> 16 ? 0 : WSTOPSIG(status);
	if (machine_get_registers(tid, &stopped)) {
		take_all(registers, &stopped);
		undo_interruption(tid, &stopped, *signal);
	}
	return true;
}

bool registers_stop_blocked(pid_t tid, struct registers *registers, struct tracee *tracee)
{
	if (!tracee_look(tracee, tid) || tracee->would_be_cut_short ||
	    !registers_of_blocked(tid, &(struct registers){ 0 }) || !tracee_interrupt(tracee) ||
	    !tracee_await(tracee))
		return false;
	take_all(registers, &tracee->registers);
	return true;
}

void registers_release(pid_t tid, int signal)
{
	ptrace(PTRACE_DETACH, tid, 0, (long)signal);
}
