#include "arch/attach/machine.h"

#include <cpuid.h>
#include <sys/syscall.h>

#include "arch/attach/stub.h"

#define FLAG_DIRECTION 0x400u

/* x87, SSE, AVX, AVX-512 and APX. No library call changes the rest. */
#define COMPONENTS 0x800e7u

#define FXSAVE_SIZE (XSAVE_HEADER + 64)

_Static_assert(offsetof(struct machine_frame, call.arguments) == FRAME_ARGUMENTS &&
		       offsetof(struct machine_frame, call.find_errno) == FRAME_FIND_ERRNO &&
		       offsetof(struct machine_frame, call.blocked) == FRAME_BLOCKED &&
		       offsetof(struct machine_frame, last_signal) == FRAME_LAST_SIGNAL &&
		       offsetof(struct machine_frame, old_mask) == FRAME_OLD_MASK &&
		       offsetof(struct machine_frame, components) == FRAME_COMPONENTS &&
		       offsetof(struct machine_frame, registers) == FRAME_REGISTERS,
	       "stub.S reads the frame");
_Static_assert(offsetof(struct machine_step, sources) == STEP_SOURCES &&
		       offsetof(struct machine_step, result) == STEP_RESULT &&
		       offsetof(struct machine_step, skip) == STEP_SKIP &&
		       sizeof(struct machine_step) == STEP_SIZE,
	       "stub.S reads the steps");

unsigned long long *machine_syscall_result(machine_registers *registers)
{
	return &registers->rax;
}

unsigned long long *machine_syscall_argument(machine_registers *registers, int index)
{
	unsigned long long *const places[] = { &registers->rdi, &registers->rsi, &registers->rdx,
					       &registers->r10, &registers->r8,	 &registers->r9 };

	return places[index];
}

/* Kept, since cpuid is slow in a virtual machine, and a thread may be waiting. */
static size_t vectors_size(void)
{
	static _Atomic unsigned known;
	unsigned a, size = FXSAVE_SIZE, c = 0, d, unused;

	if (known)
		return known;
	__get_cpuid(1, &a, &unused, &c, &d);
	if (c & bit_OSXSAVE)
		__cpuid_count(0xd, 0, a, size, c, d);
	known = size;
	return size;
}

size_t machine_stack_need(void)
{
	return RED_ZONE + sizeof(struct machine_frame) + vectors_size() + 128;
}

/* Below the red zone comes the pc at which the thread goes on. */
static uint64_t resume_pc_place_of(const machine_registers *stopped)
{
	return stopped->rsp - RED_ZONE - sizeof(uint64_t);
}

uint64_t machine_spare_place(const machine_registers *stopped)
{
	return resume_pc_place_of(stopped) - sizeof(struct timespec);
}

uint64_t machine_data_place(const machine_registers *stopped, size_t size)
{
	return (machine_spare_place(stopped) - size) & ~(uint64_t)15;
}

struct machine_plan machine_plan_call(const machine_registers *stopped, uint64_t stub,
				      uint64_t data, const struct machine_call *call)
{
	const machine_registers *r = stopped;
	bool restarts = machine_will_restart(r);
	uint64_t rax = !restarts			       ? r->rax
		       : (long)r->rax == MACHINE_RESTART_FIRST ? SYS_restart_syscall
							       : r->orig_rax;
	uint64_t resume_pc_place = resume_pc_place_of(r);
	struct machine_plan plan = {
		.frame = {
			.call = *call,
			.last_signal = 1ul << (MACHINE_SIGNAL - 1),
			.components = vectors_size() > FXSAVE_SIZE ? COMPONENTS : 0,
			.registers = { rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->r8,
				       r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
				       r->eflags, resume_pc_place },
		},
		.frame_place = data - sizeof(plan.frame),
		.resume_pc = r->rip - (restarts ? MACHINE_SYSCALL_SIZE : 0),
		.resume_pc_place = resume_pc_place,
		.registers = *r,
	};

	plan.registers.rip = stub;
	plan.registers.rbx = plan.frame_place;
	plan.registers.rsp = (plan.frame_place - vectors_size()) & ~(uint64_t)63;
	plan.registers.eflags &= ~(unsigned long long)FLAG_DIRECTION;

	/* Otherwise the kernel would start the call again, from just before the stub. */
	plan.registers.orig_rax = ~0ull;
	return plan;
}

struct machine_rest_plan machine_plan_rest(const machine_registers *stopped, uint64_t transferred,
					   uint64_t data, const uint64_t arguments[2])
{
	struct machine_rest_plan plan = {
		{ stopped->rbx, stopped->rsi, stopped->rdx, resume_pc_place_of(stopped) },
		*stopped,
	};

	plan.registers.rip = transferred;
	plan.registers.rsp = data - sizeof(plan.frame);
	plan.registers.rbx = stopped->rax;
	plan.registers.rsi = arguments[0];
	plan.registers.rdx = arguments[1];

	/* A signal that has a handler would have ended the program's call too. */
	plan.registers.rax = (unsigned long long)MACHINE_RESTART_UNLESS_HANDLED;
	return plan;
}

void machine_leave_rest(machine_registers *registers, const struct machine_rest_frame *frame,
			uint64_t pc)
{
	registers->rax = registers->rbx + ((long)registers->rax > 0 ? registers->rax : 0);
	registers->rbx = frame->rbx;
	registers->rsi = frame->rsi;
	registers->rdx = frame->rdx;
	registers->rsp = frame->resume_pc_place + sizeof(pc) + RED_ZONE;
	registers->rip = pc;
}
