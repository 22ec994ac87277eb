#include "utils/record/confinement.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/runtime.h"
#include "utils/base/file.h"
#include "utils/record/permission.h"
#include "utils/record/transfer.h"

#ifndef SYS_clone3
#define SYS_clone3 435
#endif

#define STOP_TRIES 1000
#define STOP_STEP_US 1000

struct call {
	long number;
	const char *name;
	bool is_vital; /* the stub cannot even go on if it fails */
};

#define CALL(name)                                                                                 \
	{                                                                                          \
		SYS_##name, #name, false                                                           \
	}
#define VITAL(name)                                                                                \
	{                                                                                          \
		SYS_##name, #name, true                                                            \
	}

/* What the stub, dlopen, pthread_create and the runtime may ask of the kernel. */
static const struct call calls[] = {
	VITAL(rt_sigprocmask),
	VITAL(getpid),
	VITAL(gettid),
	VITAL(tgkill),
	VITAL(restart_syscall),
	VITAL(rt_sigreturn),
	CALL(brk),
	CALL(clock_gettime),
	CALL(clock_nanosleep),
	CALL(clone),
	CALL(clone3),
	CALL(close),
	CALL(exit),
	CALL(faccessat),
	CALL(fchmod),
	CALL(fcntl),
	CALL(fgetxattr),
	CALL(fstat),
	CALL(fstatfs),
	CALL(futex),
	CALL(get_robust_list),
	CALL(getcwd),
	CALL(getdents64),
	CALL(getegid),
	CALL(geteuid),
	CALL(getgid),
	CALL(getpeername),
	CALL(getppid),
	CALL(getrandom),
	CALL(getrusage),
	CALL(getsockname),
	CALL(getsockopt),
	CALL(getuid),
	CALL(lseek),
	CALL(madvise),
	CALL(memfd_create),
	CALL(mmap),
	CALL(mprotect),
	CALL(mremap),
	CALL(munmap),
	CALL(nanosleep),
	CALL(newfstatat),
	CALL(openat),
	CALL(ppoll),
	CALL(prctl),
	CALL(pread64),
	CALL(prlimit64),
	CALL(process_vm_readv),
	CALL(pwrite64),
	CALL(read),
	CALL(readlinkat),
	CALL(recvmsg),
	CALL(rseq),
	CALL(sched_getaffinity),
	CALL(sched_yield),
	CALL(sendmsg),
	CALL(set_robust_list),
	CALL(sigaltstack),
	CALL(socket),
	CALL(socketpair),
	CALL(wait4),
	CALL(write),
};

/* What is known as an instruction is reached, by any path. */
struct knowledge {
	bool is_reached;
	bool is_known;
	uint32_t accumulator;
};

static void reach(struct knowledge *there, struct knowledge here)
{
	if (there->is_reached)
		here.is_known &= there->is_known && there->accumulator == here.accumulator;
	*there = here;
}

static bool holds(const struct sock_filter *test, uint32_t value)
{
	switch (BPF_OP(test->code)) {
	case BPF_JEQ:
		return value == test->k;
	case BPF_JGT:
		return value > test->k;
	case BPF_JGE:
		return value >= test->k;
	default:
		return value & test->k;
	}
}

static bool is_harmless(uint32_t verdict, const struct call *call)
{
	uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;

	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
	       (!call->is_vital && (action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE ||
				    action == SECCOMP_RET_USER_NOTIF));
}

/* The arguments are unknown, so a test of one goes both ways. The kernel has checked the jumps. */
static bool spares(const struct sock_filter *code, size_t length, const struct call *call)
{
	AUTO_FREE struct knowledge *known = memory_zeroed(length + 1, sizeof(*known));

	known[0].is_reached = true;
	for (size_t i = 0; i < length; i++) {
		const struct sock_filter *at = &code[i];
		struct knowledge here = known[i], *next = &known[i + 1];
		bool is_decided = here.is_known && BPF_SRC(at->code) == BPF_K;

		if (!here.is_reached)
			continue;
		if (BPF_CLASS(at->code) == BPF_RET) {
			if (BPF_RVAL(at->code) != BPF_K || !is_harmless(at->k, call))
				return false;
		} else if (at->code == (BPF_JMP | BPF_JA)) {
			reach(next + at->k, here);
		} else if (BPF_CLASS(at->code) == BPF_JMP) {
			if (!is_decided || holds(at, here.accumulator))
				reach(next + at->jt, here);
			if (!is_decided || !holds(at, here.accumulator))
				reach(next + at->jf, here);
		} else {
			bool is_number = at->k == offsetof(struct seccomp_data, nr);

			here.is_known = at->code == (BPF_LD | BPF_W | BPF_ABS) &&
					(is_number || at->k == offsetof(struct seccomp_data, arch));
			here.accumulator = is_number ? (uint32_t)call->number : ARCH_AUDIT;
			reach(next, here);
		}
	}
	return true;
}

/* A filter is some instructions of an array, up to an end. */
struct filters {
	ARRAY(struct sock_filter) code;
	number_array ends;
};

static void free_filters(struct filters *filters)
{
	free(filters->code.items);
	free(filters->ends.items);
}

/* Returns 0 or an errno. The kernel shows filters only of a thread that is stopped. */
static int read_filters(const struct peer *peer, pid_t tid, struct filters *filters)
{
	struct sock_filter code[BPF_MAXINSNS];
	struct tracee tracee;
	long length;

	for (int tries = 0; !tracee_look(&tracee, tid) || !transfer_survives_stop(&tracee);
	     tries++) {
		if (kill(tid, 0) != 0 || tries == STOP_TRIES)
			return tries == STOP_TRIES ? EBUSY : ESRCH;
		usleep(STOP_STEP_US);
	}
	if (!tracee_interrupt(&tracee))
		return errno;
	if (!tracee_await(&tracee))
		return ESRCH;
	transfer_carry_on(&tracee, peer);
	while ((length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, filters->ends.count, code)) > 0) {
		array_append(&filters->code, code, (size_t)length);
		*array_add(&filters->ends) = (uint32_t)filters->code.count;
	}

	int cause = errno;

	tracee_release(&tracee);
	return cause == ENOENT ? 0 : cause;
}

/* As after docker exec: the container gave both their filters, and the process has added none. */
static bool has_own_filters(pid_t pid, uint64_t count)
{
	struct procfs_text own = procfs_read(getpid(), "status");
	AUTO_FREE char *mounts = memory_format("/proc/%d/ns/mnt", pid);

	return count && procfs_number(&own, "Seccomp_filters") == count &&
	       path_is_same("/proc/self/ns/mnt", mounts);
}

static bool check_thread(const struct peer *peer, pid_t tid, struct error *error)
{
	AUTO(free_filters) struct filters filters = { 0 };
	pid_t pid = peer->pid;
	int cause = read_filters(peer, tid, &filters);
	uint32_t start = 0;

	if (cause == EPERM)
		return permission_explain(pid, error);
	if (cause && cause != ESRCH)
		return error_set(
			error,
			"process %d has a seccomp filter that might kill it for xtrace's "
			"system calls, and only an unconfined xtrace with CAP_SYS_ADMIN can "
			"read it; if it merely makes calls fail, as the default of Docker "
			"and Kubernetes does, add --ignore-seccomp",
			pid);
	array_for_each(end, &filters.ends) {
		for (size_t i = 0; i < COUNT_OF(calls); i++)
			if (!spares(filters.code.items + start, *end - start, &calls[i]))
				return error_set(
					error,
					"process %d has a seccomp filter that may not let it "
					"survive the system call %s; allow that, or start it "
					"under xtrace record instead",
					pid, calls[i].name);
		start = *end;
	}
	return true;
}

bool confinement_check(const struct peer *peer, struct error *error)
{
	pid_t pid = peer->pid;
	AUTO_FREE number_array threads = peer_threads(pid);
	uint64_t checked = 0;

	array_for_each(tid, &threads) {
		struct procfs_text status = procfs_read((pid_t)*tid, "status");
		uint64_t mode = procfs_number(&status, "Seccomp");
		uint64_t count = procfs_number(&status, "Seccomp_filters");

		if (mode == SECCOMP_MODE_STRICT)
			return error_set(error,
					 "process %d is in seccomp's strict mode, which leaves no "
					 "room for xtrace",
					 pid);

		/* Threads that have equally many filters have inherited them, so one stop will do.
		 */
		if (!mode || (count && count == checked) || has_own_filters(pid, count))
			continue;
		if (!check_thread(peer, (pid_t)*tid, error))
			return false;
		checked = count;
	}
	return true;
}
