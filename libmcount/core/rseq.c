#include "libmcount/core/rseq.h"

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/os/lookup.h"

#define AREA_SIZE 32

static const ptrdiff_t *glibc_offset; /* NULL unless glibc registers the areas */

/* The area that the program has registered for this thread, and its signature. */
static THREAD_LOCAL struct rseq *program_area;
static THREAD_LOCAL uint32_t program_signature;

void rseq_setup(void)
{
	const unsigned *size = lookup_anywhere("__rseq_size");

	if (size && *size)
		glibc_offset = lookup_anywhere("__rseq_offset");
}

void rseq_attach(struct thread *thread, bool is_vfork_child)
{
	struct rseq *area = &thread->rseq;

	/*
	 * Share the program's area only if it has our signature: the kernel kills a thread on a
	 * mismatch. Otherwise, or if registering fails, our own area is only a spare word.
	 */
	if (glibc_offset)
		area = (struct rseq *)(arch_thread_pointer() + *glibc_offset);
	else if (!program_area || is_vfork_child)
		thread->has_rseq = sys(rseq, area, AREA_SIZE, 0, ARCH_RSEQ_SIGNATURE) == 0;
	else if (program_signature == ARCH_RSEQ_SIGNATURE)
		area = program_area;
	thread->section = (uint64_t *)&area->rseq_cs;
}

void rseq_detach(struct thread *thread)
{
	if (thread->has_rseq)
		sys(rseq, &thread->rseq, AREA_SIZE, RSEQ_FLAG_UNREGISTER, ARCH_RSEQ_SIGNATURE);
	thread->has_rseq = false;
}

void rseq_check_caller(const struct thread *thread, uintptr_t return_address)
{
	bool is_spare =
		thread->section == (const uint64_t *)&thread->rseq.rseq_cs && !thread->has_rseq;

	if (is_spare && arch_returns_from_signal(return_address))
		process_gap("a signal handler ran on a thread where xtrace cannot use rseq, so a "
			    "few of the handler's calls may be left out",
			    0);
}

struct request {
	struct rseq *area;
	uint32_t size;
	int flags;
	uint32_t signature;
	long result;
};

static void make_request(void *argument)
{
	struct request *request = argument;
	struct thread *thread = thread_own();

	/* A thread that is not recording has a stand-in, which has no section. */
	if (thread->section)
		rseq_detach(thread);

	/* Not sys(): this is the program's own call, so its seccomp filter must apply as usual. */
	request->result = arch_syscall(SYS_rseq, (long)request->area, request->size, request->flags,
				       request->signature, 0, 0);
	if (request->result == 0) {
		program_area = request->flags & RSEQ_FLAG_UNREGISTER ? NULL : request->area;
		program_signature = request->signature;
	}
	if (thread->section)
		rseq_attach(thread, false);
}

long rseq_for_program(struct rseq *area, uint32_t size, int flags, uint32_t signature)
{
	struct request request = { area, size, flags, signature, 0 };

	runtime_call(make_request, &request);
	return request.result;
}
