#include "libmcount/os/lineage.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmcount/os/sys.h"
#include "utils/format/job.h"
#include "utils/format/proc.h"

#define OWN_NAMESPACE "/proc/self/ns/pid"
#define CHILDREN_NAMESPACE "/proc/thread-self/ns/pid_for_children"

/* From Linux 6.11. */
#define NS_GET_PID_FROM_PIDNS _IOR(0xb7, 0x6, int)

void lineage_describe(struct log_record *record)
{
	static char text[4096];
	char link[32] = "";
	struct stat folder = { 0 };
	struct proc_stat own;

	if (!sys_read_text("/proc/self/stat", text, sizeof(text)) || !proc_parse_stat(text, &own))
		return;
	sys(readlinkat, AT_FDCWD, OWN_NAMESPACE, link, sizeof(link) - 1);
	sys(newfstatat, AT_FDCWD, "/proc", &folder, 0);
	record->numbers[PROCESS_NAMESPACE] = proc_parse_namespace(link);
	record->numbers[PROCESS_BIRTH] = own.birth;
	record->numbers[PROCESS_PROC_DEVICE] = folder.st_dev;
	record->numbers[PROCESS_PROC_PID] = own.pid;
	record->numbers[PROCESS_PROC_PARENT_PID] = own.parent_pid;
	if (!record->numbers[PROCESS_PARENT_PID] &&
	    sys_read_text("/proc/self/status", text, sizeof(text)))
		record->numbers[PROCESS_OUTER_PID] = proc_parse_pids(text, "\nNSpid:").before_last;
}

static bool has_terminal(void)
{
	long fd = sys(openat, AT_FDCWD, "/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0)
		sys(close, fd);
	return fd >= 0;
}

/* Not uname(), which a seccomp filter from before the recording may punish unknown to us. */
void lineage_place(struct log_record *record, bool is_forked)
{
	static char host[HOST_NAME_MAX + 2];
	static size_t length;
	static struct job_place place;

	if (!is_forked) {
		length = sys_read_text("/proc/sys/kernel/hostname", host, sizeof(host));
		place = job_find_place(environ, has_terminal);
	}
	if (length)
		record->strings[PROCESS_HOST] = (struct log_string){ host, length - 1 };
	if (job_is_parallel(place)) {
		record->numbers[PROCESS_RANK] = (uint64_t)place.rank + 1;
		record->numbers[PROCESS_JOB_SIZE] = place.size;
	}
}

/*
 * Newer kernels let us open a namespace that has no process yet, and ask it for process 1. If the
 * namespace cannot be opened, assume the worst: that it has no process 1.
 */
static bool lacks_init(void)
{
	long fd = sys(openat, AT_FDCWD, CHILDREN_NAMESPACE, O_RDONLY | O_CLOEXEC);
	bool lacks = fd < 0 || sys(ioctl, fd, NS_GET_PID_FROM_PIDNS, 1) == -ESRCH;

	if (fd >= 0)
		sys(close, fd);
	return lacks;
}

/* The link exists from Linux 4.12. On older kernels it dangles while the namespace is empty. */
bool lineage_next_child_is_init(void)
{
	struct stat own = { 0 }, children = { 0 };
	long result = sys(newfstatat, AT_FDCWD, CHILDREN_NAMESPACE, &children, 0);

	if (result == -ENOENT)
		return sys(newfstatat, AT_FDCWD, CHILDREN_NAMESPACE, &children,
			   AT_SYMLINK_NOFOLLOW) == 0;
	return result == 0 && sys(newfstatat, AT_FDCWD, OWN_NAMESPACE, &own, 0) == 0 &&
	       own.st_ino != children.st_ino && lacks_init();
}
