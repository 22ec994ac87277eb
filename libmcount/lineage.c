#include "libmcount/lineage.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "libmcount/sys.h"
#include "utils/format/proc.h"

static long read_text(const char *path, char *text, size_t size)
{
	long length = sys_read_path(path, text, size - 1);

	text[length > 0 ? length : 0] = '\0';
	return length;
}

void lineage_describe(struct log_record *record)
{
	static char text[4096];
	char link[32] = "";
	struct stat folder = { 0 };
	struct proc_stat own;

	if (read_text("/proc/self/stat", text, sizeof(text)) <= 0 || !proc_parse_stat(text, &own))
		return;
	sys(readlinkat, AT_FDCWD, "/proc/self/ns/pid", link, sizeof(link) - 1);
	sys(newfstatat, AT_FDCWD, "/proc", &folder, 0);
	record->numbers[PROCESS_NAMESPACE] = proc_parse_namespace(link);
	record->numbers[PROCESS_BIRTH] = own.birth;
	record->numbers[PROCESS_PROC_DEVICE] = folder.st_dev;
	record->numbers[PROCESS_PROC_PID] = own.pid;
	record->numbers[PROCESS_PROC_PARENT_PID] = own.parent_pid;
	if (!record->numbers[PROCESS_PARENT_PID] &&
	    read_text("/proc/self/status", text, sizeof(text)) > 0)
		record->numbers[PROCESS_OUTER_PID] = proc_parse_pids(text, "\nNSpid:").before_last;
}

/* The link exists from Linux 4.12, but leads nowhere until the namespace has a process. */
bool lineage_next_child_is_init(void)
{
	static const char path[] = "/proc/thread-self/ns/pid_for_children";
	struct stat status;

	return sys(newfstatat, AT_FDCWD, path, &status, 0) == -ENOENT &&
	       sys(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
}
