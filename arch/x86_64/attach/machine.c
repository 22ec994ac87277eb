#include <cpuid.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <time.h>

#include "arch/attach/stub.h"
#include "arch/common/attach.h"
#include "arch/runtime.h"
#include "utils/macros.h"

#define FLAG_DIRECTION 0x400u

/* x87, SSE, AVX, AVX-512 and APX. No library call changes the rest. */
#define COMPONENTS 0x800e7u

#define FXSAVE_SIZE (XSAVE_HEADER + 64)

_Static_assert(offsetof(struct machine_frame, call) == 0 &&
		       offsetof(struct machine_frame, last_signal) == FRAME_LAST_SIGNAL &&
		       offsetof(struct machine_frame, old_mask) == FRAME_OLD_MASK &&
		       offsetof(struct machine_frame, components) == FRAME_COMPONENTS &&
		       offsetof(struct machine_frame, registers) == FRAME_REGISTERS,
	       "stub.S reads the frame");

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

bool machine_get_registers(pid_t tid, machine_registers *registers)
{
	struct iovec place = { registers, sizeof(*registers) };

	return ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &place) == 0 &&
	       place.iov_len == sizeof(*registers);
}

bool machine_set_registers(pid_t tid, const machine_registers *registers)
{
	struct iovec place = { (void *)registers, sizeof(*registers) };

	return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &place) == 0;
}

/* This kernel lets a thread stop before it deals with the interrupted call. */
void machine_find_ended_call(pid_t tid UNUSED, machine_registers *registers UNUSED,
			     long seen UNUSED, uint64_t seen_first UNUSED,
			     uint64_t seen_mask UNUSED)
{
}

int machine_enter_call(pid_t tid UNUSED, machine_registers *registers UNUSED, int *status UNUSED)
{
	return 0;
}

bool machine_has_shadow_stack(pid_t pid UNUSED, const char *status)
{
	const char *features = strstr(status, "x86_Thread_features:");

	return features && memmem(features, strcspn(features, "\n"), "shstk", strlen("shstk"));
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

bool machine_plan_call(struct machine_plan *plan, pid_t tid UNUSED,
		       const machine_registers *stopped, uint64_t stub, uint64_t data,
		       const struct machine_call *call)
{
	const machine_registers *r = stopped;
	bool restarts = machine_will_restart(r);
	uint64_t rax = !restarts			       ? r->rax
		       : (long)r->rax == MACHINE_RESTART_FIRST ? SYS_restart_syscall
							       : r->orig_rax;
	uint64_t resume_pc_place = resume_pc_place_of(r);

	*plan = (struct machine_plan){
		.frame = {
			.call = *call,
			.last_signal = 1ul << (MACHINE_SIGNAL - 1),
			.components = vectors_size() > FXSAVE_SIZE ? COMPONENTS : 0,
			.registers = { rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->r8,
				       r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
				       r->eflags, resume_pc_place },
		},
		.frame_place = data - sizeof(plan->frame),
		.resume_pc = r->rip - (restarts ? ARCH_SYSCALL_SIZE : 0),
		.resume_pc_place = resume_pc_place,
		.registers = *r,
	};

	plan->registers.rip = stub;
	plan->registers.rbx = plan->frame_place;
	plan->registers.rsp = (plan->frame_place - vectors_size()) & ~(uint64_t)63;
	plan->registers.eflags &= ~(unsigned long long)FLAG_DIRECTION;

	/* Otherwise the kernel would start the call again, from just before the stub. */
	plan->registers.orig_rax = ~0ull;
	return true;
}

bool machine_start_call(pid_t tid, const struct machine_plan *plan)
{
	return machine_set_registers(tid, &plan->registers);
}

void machine_take_back(pid_t tid, const machine_registers *stopped, uint64_t stub UNUSED,
		       const struct machine_frame *frame)
{
	if (ptrace(PTRACE_SETSIGMASK, tid, sizeof(frame->old_mask), &frame->old_mask) == 0)
		machine_set_registers(tid, stopped);
}

bool machine_plan_rest(struct machine_rest_plan *plan, pid_t tid UNUSED,
		       const machine_registers *stopped, uint64_t transferred, uint64_t data,
		       const uint64_t arguments[2])
{
	*plan = (struct machine_rest_plan){
		{ stopped->rbx, stopped->rsi, stopped->rdx, resume_pc_place_of(stopped) },
		*stopped,
	};

	plan->registers.rip = transferred;
	plan->registers.rsp = data - sizeof(plan->frame);
	plan->registers.rbx = stopped->rax;
	plan->registers.rsi = arguments[0];
	plan->registers.rdx = arguments[1];

	/* A signal that has a handler would have ended the program's call too. */
	plan->registers.rax = (unsigned long long)MACHINE_RESTART_UNLESS_HANDLED;
	return true;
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
