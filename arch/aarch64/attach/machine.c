/* Sends a stopped thread through the stub, and takes it back. */
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

#include "arch/attach/stop.h"
#include "arch/attach/stub.h"

#ifndef NT_ARM_SSVE
#define NT_ARM_SSVE 0x40b
#endif

#define STATE_BRANCH_TYPE 0xc00u

/* sigreturn ignores a stack whose flags are invalid, and so keeps the thread's sigaltstack(). */
#define INVALID_STACK_FLAGS 0x7f

/* The register in which the stub expects this. */
#define COUNT_SO_FAR 19

/* The kernel's struct user_sve_header, with the registers that follow it. */
struct scalable_set {
	uint32_t size, max_size;
	uint16_t length, max_length, flags, reserved;
	char registers[SVE_SIG_REGS_SIZE(MACHINE_MAX_VECTOR / SVE_VQ_BYTES)];
} __attribute__((aligned(16)));

#define SCALABLE_IS_LIVE 1u

#define AT(field) offsetof(struct machine_rest_frame, field)
#define IN_CONTEXT(field) (sizeof(siginfo_t) + offsetof(ucontext_t, field))

_Static_assert(AT(call) == 0 && AT(last_signal) == FRAME_LAST_SIGNAL &&
		       AT(first_argument) == FRAME_FIRST_ARGUMENT && AT(number) == FRAME_NUMBER &&
		       AT(old_mask) == FRAME_OLD_MASK && AT(registers) == FRAME_REGISTERS,
	       "stub.S reads the frame");
_Static_assert(AT(stack) == IN_CONTEXT(uc_stack) && AT(old_mask) == IN_CONTEXT(uc_sigmask) &&
		       AT(registers) == IN_CONTEXT(uc_mcontext.regs) &&
		       AT(vectors) == IN_CONTEXT(uc_mcontext.__reserved),
	       "the kernel reads the frame");

extern const char machine_stub_parked[];

size_t machine_stack_need(void)
{
	return sizeof(struct machine_frame) + 128;
}

uint64_t machine_spare_place(const machine_registers *stopped)
{
	return stopped->raw.sp - sizeof(struct timespec);
}

/* Fills in what sigreturn needs in order to go on from `stopped`. */
static bool plan_return(struct machine_rest_frame *frame, uint64_t place, pid_t tid,
			const machine_registers *stopped)
{
	struct user_fpsimd_struct vectors;

	if (!stop_get_set(tid, NT_PRFPREG, &vectors, sizeof(vectors)))
		return false;
	*frame = (struct machine_rest_frame){
		.resume_pc_place = place + AT(registers.pc),
		.stack.ss_flags = INVALID_STACK_FLAGS,
		.registers = stopped->raw,
		.vectors = { { FPSIMD_MAGIC, sizeof(frame->vectors) },
			     vectors.fpsr,
			     vectors.fpcr,
			     { 0 } },
	};
	memcpy(frame->vectors.vregs, vectors.vregs, sizeof(vectors.vregs));
	return ptrace(PTRACE_GETSIGMASK, tid, sizeof(frame->old_mask), &frame->old_mask) == 0;
}

static bool has_live_set(pid_t tid, int which, struct scalable_set *set)
{
	return stop_get_set(tid, which, set, sizeof(*set)) && (set->flags & SCALABLE_IS_LIVE);
}

/* The stub's first system call clears the scalable vectors. In streaming mode, libc cannot run. */
static bool keep_scalable(struct machine_frame *frame, pid_t tid)
{
	struct scalable_set set;

	if (has_live_set(tid, NT_ARM_SSVE, &set))
		return false;
	if (!has_live_set(tid, NT_ARM_SVE, &set))
		return true;
	if (set.length > MACHINE_MAX_VECTOR)
		return false;

	size_t size = SVE_SIG_REGS_SIZE(set.length / SVE_VQ_BYTES);
	struct sve_context header = {
		.head = { SVE_MAGIC, (uint32_t)(sizeof(header) + size + 15) & ~15u },
		.vl = set.length,
	};

	memcpy(mempcpy((char *)frame + AT(next), &header, sizeof(header)), set.registers, size);
	return true;
}

bool machine_plan_call(struct machine_plan *plan, pid_t tid, const machine_registers *stopped,
		       uint64_t stub, uint64_t data, const struct machine_call *call)
{
	struct machine_rest_frame *frame = &plan->frame.base;
	uint64_t place = data - sizeof(plan->frame);
	bool restarts = machine_will_restart(stopped);

	*plan = (struct machine_plan){
		.frame_place = place,
		.resume_pc = stopped->raw.pc,
		.resume_pc_place = place + AT(registers.pc),
		.registers = { .raw = stopped->raw, .syscall = -1 },
	};
	if (!plan_return(frame, place, tid, stopped) ||
	    (!restarts && !keep_scalable(&plan->frame, tid)))
		return false;
	frame->call = *call;
	frame->last_signal = 1ul << (MACHINE_SIGNAL - 1);
	frame->first_argument = stopped->first_argument;
	frame->number = !restarts ? NO_CALL
			: machine_result(stopped) == MACHINE_RESTART_FIRST
				? SYS_restart_syscall
				: (int64_t)stopped->raw.regs[8];
	plan->registers.raw.pc = stub;
	plan->registers.raw.sp = place;
	plan->registers.raw.pstate &= ~(unsigned long long)STATE_BRANCH_TYPE;

	/* Otherwise the kernel would start the call again, from just before the stub. */
	plan->registers.raw.regs[0] = 0;
	return true;
}

/* A thread that has met a signal cannot be put back in its call, so signals are blocked from here.
 */
bool machine_start_call(pid_t tid, const struct machine_plan *plan)
{
	const uint64_t *blocked = &plan->frame.base.call.blocked;

	if (!machine_set_registers(tid, &plan->registers))
		return false;
	ptrace(PTRACE_SETSIGMASK, tid, sizeof(*blocked), blocked);
	return true;
}

/* Runs the stub until it is leaving a system call at `pc`. A group stop leaves it to itself. */
static bool run_to(pid_t tid, uint64_t pc)
{
	machine_registers now;
	int status;

	for (long signal = 0;
	     stop_go_on(tid, signal, &status) && machine_get_registers(tid, &now);) {
		signal = status >> 16 || WSTOPSIG(status) == MACHINE_CALL_STOP ? 0
									       : WSTOPSIG(status);
		if (status >> 16 && WSTOPSIG(status) != SIGTRAP)
			return false;
		if (WSTOPSIG(status) == MACHINE_CALL_STOP && now.raw.regs[STOP_SIDE] &&
		    now.raw.pc == pc)
			return true;
	}
	return false;
}

/*
 * The kernel restarts only a call that is ending, and with the x0 and x7 that it began with. So the
 * stub makes a harmless one with the program's two, and that becomes the program's call as it ends.
 */
void machine_take_back(pid_t tid, const machine_registers *stopped, uint64_t stub,
		       const struct machine_frame *frame)
{
	const struct machine_rest_frame *base = &frame->base;
	struct user_fpsimd_struct vectors = { .fpsr = base->vectors.fpsr,
					      .fpcr = base->vectors.fpcr };

	memcpy(vectors.vregs, base->vectors.vregs, sizeof(vectors.vregs));
	if (!machine_will_restart(stopped))
		run_to(tid, stopped->raw.pc);
	else if (run_to(tid, stub + (uint64_t)(machine_stub_parked - machine_stub)) &&
		 stop_put_set(tid, NT_PRFPREG, &vectors, sizeof(vectors)) &&
		 ptrace(PTRACE_SETSIGMASK, tid, sizeof(base->old_mask), &base->old_mask) == 0)
		stop_put_set(tid, NT_PRSTATUS, &stopped->raw, sizeof(stopped->raw));
}

bool machine_plan_rest(struct machine_rest_plan *plan, pid_t tid, const machine_registers *stopped,
		       uint64_t transferred, uint64_t data, const uint64_t arguments[2])
{
	struct user_regs_struct *raw = &plan->registers.raw;

	plan->registers = *stopped;
	raw->pc = transferred;
	raw->sp = data - sizeof(plan->frame);
	raw->regs[COUNT_SO_FAR] = stopped->raw.regs[0];
	raw->regs[1] = arguments[0];
	raw->regs[2] = arguments[1];

	/* A signal that has a handler would have ended the program's call too. */
	raw->regs[0] = (unsigned long long)MACHINE_RESTART_UNLESS_HANDLED;
	return plan_return(&plan->frame, raw->sp, tid, stopped);
}

void machine_leave_rest(machine_registers *registers, const struct machine_rest_frame *frame,
			uint64_t pc)
{
	uint64_t count = registers->raw.regs[COUNT_SO_FAR] +
			 (machine_result(registers) > 0 ? registers->raw.regs[0] : 0);

	registers->raw = frame->registers;
	registers->raw.regs[0] = count;
	registers->raw.pc = pc;
}
