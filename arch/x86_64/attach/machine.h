/* What attaching needs to know of the CPU: a stopped thread's registers, and the stub. */
#pragma once

#include <elf.h>
#include <linux/audit.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/user.h>

#define MACHINE_ELF EM_X86_64
#define MACHINE_AUDIT AUDIT_ARCH_X86_64
#define MACHINE_SYSCALL_SIZE 2

/* The system calls that only some CPUs have. */
#define MACHINE_EPOLL_WAIT SYS_epoll_wait

/* The code to which a signal handler returns: rt_sigreturn. */
#define MACHINE_SIGRETURN "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"

/* How far above a handler's return address the kernel keeps the interrupted pc. */
#define MACHINE_SIGNAL_PC 176

/* What /proc/PID/status says of a thread whose returns cannot be redirected. */
#define MACHINE_FEATURES "x86_Thread_features"
#define MACHINE_SHADOW_STACK "shstk"

/* As NT_PRSTATUS. */
typedef struct user_regs_struct machine_registers;

static inline uint64_t machine_pc(const machine_registers *registers)
{
	return registers->rip;
}

static inline uint64_t machine_sp(const machine_registers *registers)
{
	return registers->rsp;
}

static inline uint64_t machine_fp(const machine_registers *registers)
{
	return registers->rbp;
}

/* The system call that the thread is leaving, or -1. */
static inline long machine_syscall(const machine_registers *registers)
{
	return (long)registers->orig_rax;
}

/* Its result, and its arguments. */
unsigned long long *machine_syscall_result(machine_registers *registers);
unsigned long long *machine_syscall_argument(machine_registers *registers, int index);

/* The kernel's own results for a call that it will start again. */
#define MACHINE_RESTART_FIRST (-516) /* ERESTART_RESTARTBLOCK */
#define MACHINE_RESTART_UNLESS_HANDLED (-514)
#define MACHINE_RESTART_ALWAYS (-513)
#define MACHINE_RESTART_LAST (-512)

static inline bool machine_will_restart(const machine_registers *registers)
{
	long result = (long)registers->rax;

	return machine_syscall(registers) >= 0 && result >= MACHINE_RESTART_FIRST &&
	       result <= MACHINE_RESTART_LAST;
}

/* fork and clone are started again too, but do not wait. libc makes them with its locks held. */
static inline bool machine_is_blocked(const machine_registers *registers)
{
	return machine_will_restart(registers) && ((long)registers->rax != MACHINE_RESTART_ALWAYS ||
						   machine_syscall(registers) == SYS_futex);
}

/*
 * The stub blocks signals, and then is at `masked`. It makes one call, and raises MACHINE_SIGNAL
 * with its pc at `finished`. Its tracer then puts the registers and the mask back. If there is no
 * tracer by then, the stub does so itself.
 */
extern const char machine_stub[], machine_stub_masked[], machine_stub_finished[];
extern const char machine_stub_steps[], machine_stub_transferred[], machine_stub_end[];

#define MACHINE_SIGNAL SIGURG

struct machine_call {
	uint64_t function;
	uint64_t arguments[6];
	uint64_t find_errno; /* __errno_location */
	uint64_t blocked;    /* the signals to hold back */
};

/* What goes on the thread's stack. */
struct machine_frame {
	struct machine_call call;
	uint64_t last_signal;
	uint64_t old_mask;   /* the stub fills this in */
	uint64_t components; /* for xsave, or 0 for fxsave */
	uint64_t registers[17];
};

/* The most stack that the stub itself uses. */
size_t machine_stack_need(void);

/* Where on the stack a timespec can go, which a call through the stub leaves alone. */
uint64_t machine_spare_place(const machine_registers *stopped);

/* Where on the stack `size` bytes of the caller's own can go. */
uint64_t machine_data_place(const machine_registers *stopped, size_t size);

/* Memory for the caller to write before it gives the thread the new registers. */
struct machine_plan {
	struct machine_frame frame;
	uint64_t frame_place;
	uint64_t resume_pc;
	uint64_t resume_pc_place;
	machine_registers registers;
};

/* Plans a call through the stub at `stub`, on the stack below `data`. */
struct machine_plan machine_plan_call(const machine_registers *stopped, uint64_t stub,
				      uint64_t data, const struct machine_call *call);

/* The call's result, from the registers at `finished`. */
static inline uint64_t machine_call_result(const machine_registers *registers)
{
	return registers->r14;
}

/* What the stub puts back once it has transferred the rest of a write or a read. */
struct machine_rest_frame {
	uint64_t rbx, rsi, rdx, resume_pc_place;
};

struct machine_rest_plan {
	struct machine_rest_frame frame; /* goes at the new stack pointer */
	machine_registers registers;
};

/*
 * Plans to make a system call that has returned a count again, on the stack below `data`, with new
 * second and third arguments. The stub adds the counts up. `transferred` is the address of that
 * label, and the thread's pc must be written to `frame.resume_pc_place`.
 */
struct machine_rest_plan machine_plan_rest(const machine_registers *stopped, uint64_t transferred,
					   uint64_t data, const uint64_t arguments[2]);

/* Turns the registers at `transferred` into the program's, with the count so far as the result. */
void machine_leave_rest(machine_registers *registers, const struct machine_rest_frame *frame,
			uint64_t pc);

#define MACHINE_STEP_ARGUMENTS 4

/* One call for machine_stub_steps. A step with no function ends the array, and gets the result 1.
 */
struct machine_step {
	uint64_t function;
	uint64_t sources[MACHINE_STEP_ARGUMENTS]; /* the addresses of the arguments */
	uint64_t values[MACHINE_STEP_ARGUMENTS];  /* room for those that are constants */
	uint64_t result;
	uint64_t skip; /* how many bytes of steps to leave out if the result is not 0 */
};
