#include "utils/record/freezer.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/runtime.h"
#include "utils/format/proc.h"
#include "utils/record/transfer.h"

#define MAX_NESTED_HANDLERS 4

/* The recorder of xtrace.record() has the program's seccomp filters, which may kill for these
 * calls. */
static bool survives_ptrace(void)
{
	struct procfs_text own = procfs_read(getpid(), "status");
	int status = 0;
	pid_t child = procfs_number(&own, "Seccomp") ? fork() : -1;

	if (child == 0) {
		cpu_set_t cpus;

		prctl(PR_SET_DUMPABLE, 0);
		ptrace(PTRACE_SEIZE, 0, 0, 0);
		process_vm_readv(0, NULL, 0, NULL, 0, 0);
		process_vm_writev(0, NULL, 0, NULL, 0, 0);
		sched_getaffinity(0, sizeof(cpus), &cpus);
		sched_setaffinity(0, sizeof(cpus), &cpus);
		_exit(0);
	}
	if (child > 0)
		waitpid(child, &status, 0);
	return !status;
}

/* The id that a thread has in its own PID namespace, or 0 if it has ended. */
static pid_t own_id(const struct procfs_text *status)
{
	return strchr("ZX", *procfs_field(status, "State"))
		       ? 0
		       : (pid_t)proc_parse_pids(status->text, "\nNSpid:").last;
}

static bool is_stopped(const struct freezer *freezer, pid_t tid)
{
	array_for_each(tracee, &freezer->stopped)
		if (tracee->tid == tid)
			return true;
	return false;
}

static void note_places(struct freezer *freezer, const struct peer *peer,
			const struct tracee *tracee, const machine_registers *registers)
{
	struct procfs_text status = procfs_read(tracee->tid, "status");
	uint64_t pcs[MAX_NESTED_HANDLERS + 1];
	size_t count = tracee_interrupted_pcs(tracee, peer, &status, pcs, MAX_NESTED_HANDLERS);

	*array_add(&freezer->places) =
		(struct broker_thread){ own_id(&status), machine_pc(registers),
					machine_sp(registers), machine_fp(registers),
					machine_link(registers) };
	if (machine_will_restart(registers))
		pcs[count++] = machine_pc(registers) - ARCH_SYSCALL_SIZE;
	while (count--)
		*array_add(&freezer->places) = (struct broker_thread){ .pc = pcs[count] };
}

/* Looks at all before it stops any, so that none waits long. Returns how many it found, or -errno.
 */
static int stop_more(struct freezer *freezer, const struct peer *peer, pid_t caller)
{
	AUTO_FREE number_array threads = peer_threads(peer->pid);
	AUTO_FREE ARRAY(struct tracee) seen = { 0 };
	size_t asked = 0;
	int result = 0;

	array_for_each(tid, &threads) {
		if (is_stopped(freezer, (pid_t)*tid))
			continue;

		struct procfs_text status = procfs_read((pid_t)*tid, "status");
		pid_t id = own_id(&status);

		if (!id || id == caller)
			continue;

		struct tracee *tracee = array_add(&seen);

		if (!tracee_look(tracee, (pid_t)*tid) || !transfer_survives_stop(tracee))
			return -EAGAIN;
	}
	array_for_each(tracee, &seen) {
		if (tracee_interrupt(tracee))
			seen.items[asked++] = *tracee;
		else if (errno != ESRCH)
			result = -errno;
	}
	for (struct tracee *tracee = seen.items; tracee < seen.items + asked; tracee++) {
		if (!tracee_await(tracee))
			continue;

		machine_registers own = transfer_carry_on(tracee, peer);

		*array_add(&freezer->stopped) = *tracee;
		note_places(freezer, peer, tracee, &own);
	}
	return result ? result : (int)seen.count;
}

int freezer_freeze(struct freezer *freezer, pid_t pid, pid_t caller, const char *run_name)
{
	AUTO(peer_close) struct peer peer = { 0 };
	struct error unused;
	int result;

	if (pid <= 0 || procfs_pid(pid) != pid || !survives_ptrace() ||
	    !peer_open(&peer, pid, &unused) || !peer_maps_file(&peer, run_name))
		return -EACCES;

	/* A thread may have started another before it stopped. */
	while ((result = stop_more(freezer, &peer, caller)) > 0)
		continue;
	return result;
}

void freezer_thaw(struct freezer *freezer)
{
	array_for_each(tracee, &freezer->stopped)
		tracee_release(tracee);
	free(freezer->stopped.items);
	free(freezer->places.items);
}
