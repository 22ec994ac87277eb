/*
 * A stopped thread's registers, and its system call.
 *
 * This kernel deals with an interrupted call before it lets the thread stop. It forgets the number,
 * and for a restart it moves the pc back, and hides which kind of restart that is. Only at the stop
 * with which a traced call ends does the thread look, and behave, as attach.h describes.
 */
#include "arch/attach/stop.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/runtime.h"
#include "utils/macros.h"

#define SVC 0xd4000001u
#define HAS_GUARDED_STACKS (1ul << 32) /* in AT_HWCAP */

/* How far below the stack pointer a signal frame's registers are looked for. */
#define SEARCHED_BLOCKS 6
#define BLOCK_SIZE 4096u

/* These never block, or do not come back to where they were made. */
static const long unentered_calls[] = { SYS_execve,	  SYS_execveat, SYS_exit,  SYS_exit_group,
					SYS_rt_sigreturn, SYS_clone,	SYS_clone3 };

size_t stop_get_set(pid_t tid, int set, void *data, size_t size)
{
	struct iovec place = { data, size };

	return ptrace(PTRACE_GETREGSET, tid, (long)set, &place) == 0 ? place.iov_len : 0;
}

bool stop_put_set(pid_t tid, int set, const void *data, size_t size)
{
	return ptrace(PTRACE_SETREGSET, tid, (long)set, &(struct iovec){ (void *)data, size }) == 0;
}

bool stop_go_on(pid_t tid, long signal, int *status)
{
	*status = 0;
	return ptrace(PTRACE_SYSCALL, tid, 0, signal) == 0 &&
	       TEMP_FAILURE_RETRY(waitpid(tid, status, __WALL)) == tid && WIFSTOPPED(*status);
}

unsigned long long *machine_syscall_result(machine_registers *registers)
{
	return &registers->raw.regs[0];
}

unsigned long long *machine_syscall_argument(machine_registers *registers, int index)
{
	return index ? &registers->raw.regs[index] : &registers->first_argument;
}

bool machine_get_registers(pid_t tid, machine_registers *registers)
{
	*registers = (machine_registers){ .syscall = -1 };
	return stop_get_set(tid, NT_PRSTATUS, &registers->raw, sizeof(registers->raw)) ==
	       sizeof(registers->raw);
}

/* If it is too late for the kernel to restart the call, this does so in its place. */
bool machine_set_registers(pid_t tid, const machine_registers *registers)
{
	struct user_regs_struct raw = registers->raw;

	if (machine_will_restart(registers) && !registers->is_in_call) {
		raw.regs[0] = registers->first_argument;
		raw.pc -= ARCH_SYSCALL_SIZE;
	}
	return stop_put_set(tid, NT_PRSTATUS, &raw, sizeof(raw));
}

static bool read_memory(pid_t tid, uint64_t address, void *data, size_t size)
{
	return process_vm_readv(tid, &(struct iovec){ data, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

static bool is_call_at(pid_t tid, uint64_t address)
{
	uint32_t instruction;

	return read_memory(tid, address, &instruction, sizeof(instruction)) && instruction == SVC;
}

/* The kernel still has it, and /proc shows it for as long as the call has a number. */
static bool find_first_argument(pid_t tid, unsigned long long *argument)
{
	const int any = 0, none = -1;
	char path[32], line[64] = "";

	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);

	FILE *file = fopen(path, "re");
	bool is_read = file && stop_put_set(tid, NT_ARM_SYSTEM_CALL, &any, sizeof(any)) &&
		       fgets(line, sizeof(line), file) && strncmp(line, "0 ", 2) == 0;

	stop_put_set(tid, NT_ARM_SYSTEM_CALL, &none, sizeof(none));
	if (file)
		fclose(file);
	*argument = strtoull(line + 2, NULL, 16);
	return is_read;
}

/*
 * A thread that has come back from a handler looks as if it had just left the call that the signal
 * interrupted. But its registers are then still in the handler's frame, below the stack pointer.
 */
static bool has_left_handler(pid_t tid, const struct user_regs_struct *raw)
{
	char stack[SEARCHED_BLOCKS * BLOCK_SIZE];
	size_t from = sizeof(stack);

	for (uint64_t end = raw->sp, size; from >= BLOCK_SIZE; end -= size, from -= size) {
		size = (end - 1) % BLOCK_SIZE + 1;
		if (!read_memory(tid, end - size, stack + from - size, size))
			break;
	}
	return memmem(stack + from, sizeof(stack) - from, raw,
		      offsetof(struct user_regs_struct, pstate));
}

/*
 * A handler's frame may be on another stack, and the first argument is then whatever the handler
 * left in x0. So believe it only if it names a file on which a stop makes this call fail.
 */
static bool may_fail_for_stop(pid_t tid, long number, unsigned long long descriptor)
{
	bool is_epoll = number == SYS_epoll_pwait || number == SYS_epoll_pwait2;
	const char *kind = is_epoll ? "anon_inode:[eventpoll]" : "socket:";
	char path[64], target[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/fd/%llu", tid, descriptor);
	return readlink(path, target, sizeof(target) - 1) > 0 &&
	       strncmp(target, kind, strlen(kind)) == 0;
}

/*
 * The rest of a write must not go to a descriptor that a handler has left in x0. No handler begins
 * unseen in a seized thread, and one that was running then had its signal blocked.
 */
static bool has_kept_mask(pid_t tid, uint64_t seen_mask)
{
	uint64_t mask;

	return ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask) == 0 && mask == seen_mask;
}

void machine_find_ended_call(pid_t tid, machine_registers *registers, long seen,
			     uint64_t seen_first, uint64_t seen_mask)
{
	long number = (long)registers->raw.regs[8], result = machine_result(registers);

	/* No caller has a use for a call that has failed by itself, or returned nothing. */
	if ((result <= 0 && result != -EINTR) ||
	    !is_call_at(tid, registers->raw.pc - ARCH_SYSCALL_SIZE) ||
	    !find_first_argument(tid, &registers->first_argument))
		return;
	if ((number == seen && registers->first_argument == seen_first) ||
	    ((result > 0 ? has_kept_mask(tid, seen_mask)
			 : may_fail_for_stop(tid, number, registers->first_argument)) &&
	     !has_left_handler(tid, &registers->raw)))
		registers->syscall = number;
}

static bool may_enter(long number)
{
	for (size_t i = 0; i < COUNT_OF(unentered_calls); i++)
		if (unentered_calls[i] == number)
			return false;
	return true;
}

int machine_enter_call(pid_t tid, machine_registers *registers, int *status)
{
	machine_registers before;

	if (registers->is_in_call || !machine_get_registers(tid, &before) ||
	    !is_call_at(tid, before.raw.pc) || !may_enter((long)before.raw.regs[8]))
		return 0;
	if (!stop_go_on(tid, 0, status) || WSTOPSIG(*status) != MACHINE_CALL_STOP)
		return 1;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	if (stop_go_on(tid, 0, status) && machine_get_registers(tid, registers)) {
		/* x8 may have become restart_syscall. At this stop, ptrace shows its own x7. */
		registers->syscall = (long)before.raw.regs[8];
		registers->first_argument = before.raw.regs[0];
		registers->raw.regs[STOP_SIDE] = before.raw.regs[STOP_SIDE];
		registers->is_in_call = true;
	}
	return 2;
}

/* Only the flags of the stack's mapping tell. */
bool machine_has_shadow_stack(pid_t pid, const char *status UNUSED)
{
	char path[32], line[256];
	bool has_one = false;

	snprintf(path, sizeof(path), "/proc/%d/smaps", pid);

	FILE *file = getauxval(AT_HWCAP) & HAS_GUARDED_STACKS ? fopen(path, "re") : NULL;

	while (file && !has_one && fgets(line, sizeof(line), file))
		has_one =
			strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0 && strstr(line, " ss ");
	if (file)
		fclose(file);
	return has_one;
}
