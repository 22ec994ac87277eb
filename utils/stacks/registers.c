#include "utils/stacks/registers.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/record/procfs.h"
#include "utils/record/tracee.h"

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

bool registers_stop(pid_t tid, struct registers *registers, int *signal)
{
	struct user_regs_struct raw;
	struct iovec vector = { &raw, sizeof(raw) };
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
	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &vector) != 0 ||
	    vector.iov_len != sizeof(raw))
		return true;
	arch_number_registers(&raw, registers->values);
	registers->known = (1u << ARCH_REGISTERS) - 1;

	/* The thread may have begun to block just before the stop. */
	if (arch_undo_interruption(&raw))
		ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &vector);
	return true;
}

void registers_release(pid_t tid, int signal)
{
	ptrace(PTRACE_DETACH, tid, 0, (long)signal);
}
