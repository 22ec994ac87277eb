#include "utils/record/permission.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/proc.h"
#include "utils/record/procfs.h"

#define CURE "run xtrace as root, and in a container give it CAP_SYS_PTRACE (--cap-add SYS_PTRACE)"

#define YAMA_PATH "/proc/sys/kernel/yama/ptrace_scope"

bool permission_check_process(pid_t pid, struct error *error)
{
	if (pid <= 0 || (kill(pid, 0) != 0 && errno == ESRCH))
		return error_set(error, "there is no process %d", pid);
	if (pid == getpid())
		return error_set(error, "process %d is this xtrace itself", pid);
	if (procfs_pid(pid) != pid)
		return error_set(error, "/proc belongs to another PID namespace; mount one for "
					"this namespace, as unshare --mount-proc does");

	struct procfs_text status = procfs_read(pid, "status");
	pid_t leader = (pid_t)procfs_number(&status, "Tgid");

	if (!*status.text)
		return error_set(error, "/proc hides process %d; " CURE, pid);
	if (leader != pid)
		return error_set(error, "%d is a thread of process %d; give that", pid, leader);

	/* A main thread that has ended has no memory, but its process may run on. */
	if (*procfs_field(&status, "VmSize") || procfs_number(&status, "Threads") > 1)
		return true;
	return error_set(error, "process %d %s", pid,
			 *procfs_field(&status, "State") == 'Z' ? "has ended"
								: "is a kernel thread");
}

/* Whether the real, effective and saved ids in a line such as "Uid" are all `own`. */
static bool has_only_id(const struct procfs_text *status, const char *key, uint64_t own)
{
	const char *at = procfs_field(status, key);

	for (int i = 0; i < 3; i++, at += *at == '\t')
		if (proc_number(&at) != own)
			return false;
	return true;
}

static uint64_t capabilities(const struct procfs_text *status, const char *key)
{
	return strtoull(procfs_field(status, key), NULL, 16);
}

/* The kernel gives the files of a process that is not dumpable to root. */
static bool is_dumpable(pid_t pid)
{
	AUTO_FREE char *path = memory_format("/proc/%d/mem", pid);
	struct stat status;

	return stat(path, &status) != 0 || status.st_uid == getuid();
}

static int yama_scope(void)
{
	char digit = '0';

	file_read_start(YAMA_PATH, &digit, 1);
	return digit - '0';
}

/* What stands in the way of a caller that lacks CAP_SYS_PTRACE, or NULL. */
static const char *find_obstacle(pid_t pid, const struct procfs_text *status,
				 const struct procfs_text *own)
{
	if (!has_only_id(status, "Uid", getuid()))
		return "belongs to another user";
	if (!has_only_id(status, "Gid", getgid()))
		return "runs under another group";
	if (capabilities(status, "CapPrm") & ~capabilities(own, "CapPrm"))
		return "has capabilities that xtrace lacks";
	if (!is_dumpable(pid))
		return "is not dumpable, as after it has changed its user";
	if (yama_scope())
		return "is protected by Yama, as kernel.yama.ptrace_scope is not 0";
	return NULL;
}

bool permission_explain(pid_t pid, struct error *error)
{
	struct procfs_text status = procfs_read(pid, "status");
	struct procfs_text own = procfs_read(getpid(), "status");
	bool is_capable = capabilities(&own, "CapEff") >> CAP_SYS_PTRACE & 1;
	const char *obstacle = is_capable ? NULL : find_obstacle(pid, &status, &own);
	pid_t tracer = (pid_t)procfs_number(&status, "TracerPid");

	if (!*status.text)
		return error_set(error, "process %d has ended", pid);
	if (yama_scope() == 3)
		return error_set(error, "Yama forbids all access to other processes until the "
					"machine restarts, as kernel.yama.ptrace_scope is 3");
	if (obstacle)
		return error_set(error, "process %d %s; " CURE, pid, obstacle);
	if (tracer) {
		struct procfs_text name = procfs_read(tracer, "comm");

		return error_set(error, "a debugger has process %d (%.*s, pid %d); detach it first",
				 pid, (int)strcspn(name.text, "\n"), name.text, tracer);
	}
	if (procfs_number(&own, "Seccomp"))
		return error_set(error,
				 "access to process %d is refused, perhaps by the seccomp filter "
				 "that xtrace runs under; allow ptrace and process_vm_readv there",
				 pid);
	return error_set(error,
			 "access to process %d is refused; it may be in another user namespace, or "
			 "AppArmor or SELinux may forbid it",
			 pid);
}
