#include "utils/record/procfs.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/proc.h"

#define TEXT_SIZE sizeof(struct procfs_text)
#define PATH_SIZE 64

/* The text is empty if the file cannot be read. */
static void read_text(const char *path, char text[TEXT_SIZE])
{
	ssize_t length = file_read_start(path, text, TEXT_SIZE - 1);

	text[length > 0 ? length : 0] = '\0';
}

pid_t procfs_pid(pid_t pid)
{
	AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	char path[PATH_SIZE], text[TEXT_SIZE];

	if (fd < 0)
		return pid;
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	read_text(path, text);

	uint64_t number = proc_parse_pids(text, "\nPid:").last;

	return number ? (pid_t)number : pid;
}

struct procfs_text procfs_read(pid_t number, const char *file)
{
	char path[PATH_SIZE];
	struct procfs_text content;

	snprintf(path, sizeof(path), "/proc/%d/%s", number, file);
	read_text(path, content.text);
	return content;
}

const char *procfs_field(const struct procfs_text *status, const char *key)
{
	AUTO_FREE char *start = memory_format("\n%s:\t", key);
	const char *at = strstr(status->text, start);

	return at ? at + strlen(start) : "";
}

uint64_t procfs_number(const struct procfs_text *status, const char *key)
{
	return strtoull(procfs_field(status, key), NULL, 10);
}

char *procfs_working_folder(pid_t number)
{
	char path[PATH_SIZE], folder[PATH_MAX] = "";

	if (!number)
		return getcwd(NULL, 0);
	snprintf(path, sizeof(path), "/proc/%d/cwd", number);
	return readlink(path, folder, sizeof(folder) - 1) > 0 ? memory_string(folder) : NULL;
}

bool procfs_is_stopped(pid_t number)
{
	struct procfs_text content = procfs_read(number, "stat");
	struct proc_stat stat;

	return proc_parse_stat(content.text, &stat) && stat.state == 'T';
}

/* 0 if this user may not know it. */
static uint64_t namespace_at(const char *path)
{
	char link[PATH_SIZE] = "";

	return readlink(path, link, sizeof(link) - 1) > 0 ? proc_parse_namespace(link) : 0;
}

uint64_t procfs_namespace(pid_t number)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/ns/pid", number);
	return namespace_at(path);
}

static void make_listing(struct procfs_listing *listing)
{
	AUTO_FREE number_array numbers = file_list_numbered("/proc", "");
	char path[PATH_SIZE], text[TEXT_SIZE];

	array_for_each(number, &numbers) {
		uint64_t key[2] = { procfs_namespace((pid_t)*number) };

		if (key[0] == listing->own_namespace)
			continue;
		snprintf(path, sizeof(path), "/proc/%u/status", *number);
		read_text(path, text);

		struct proc_pids pids = proc_parse_pids(text, "\nNSpid:");

		/* With one pid only, it is in the namespace of /proc itself. */
		key[1] = pids.last;
		if (pids.before_last || !pids.last)
			intern_add(&listing->processes, key, sizeof(key));
	}
	listing->is_made = true;
}

static bool is_listed(const struct procfs_listing *listing, uint64_t namespace, pid_t pid)
{
	const uint64_t key[] = { namespace, (uint64_t)pid };

	return intern_find(&listing->processes, key, sizeof(key)) != INTERN_ABSENT;
}

bool procfs_is_gone(struct procfs_listing *listing, uint64_t namespace, pid_t pid)
{
	if (!listing->own_namespace)
		listing->own_namespace = namespace_at("/proc/self/ns/pid");
	if (!listing->own_namespace || !namespace)
		return false;
	if (namespace == listing->own_namespace)
		return kill(pid, 0) != 0 && errno == ESRCH;
	if (!listing->is_made)
		make_listing(listing);
	return !is_listed(listing, namespace, pid) && !is_listed(listing, 0, pid) &&
	       !is_listed(listing, namespace, 0);
}

void procfs_listing_free(struct procfs_listing *listing)
{
	intern_free(&listing->processes);
}
