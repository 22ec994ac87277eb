#include "libmcount/core/run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmcount/core/recording.h"
#include "libmcount/os/broker.h"
#include "libmcount/os/sys.h"
#include "utils/format/layout.h"
#include "utils/macros.h"

/* Smaller than PATH_MAX, because the path may be built on a small alternate signal stack. */
#define PATH_ROOM (strlen(recording.folder) + RUN_FOLDER_NAME_ROOM)

/* snprintf is not safe in a signal handler, where a thread's first event may happen. */
static void compose_path(char *path, const char *after_directory, enum broker_service file,
			 uint32_t number)
{
	const char *run = strrchr(recording.folder, '/');
	char *at = mempcpy(path, recording.folder, (size_t)(run - recording.folder));

	at = stpcpy(stpcpy(stpcpy(at, after_directory), run), "/");
	stpcpy(number ? sys_put_number(at, number) : at, broker_suffix(file));
}

/* Returns `fd`, or closes it and returns -EXDEV if the recorder cannot see that file. */
static long check_file(long fd, bool creates)
{
	struct stat status = { 0 };

	if (sys(fstat, fd, &status) != 0)
		return fd;

	/* A sandbox may have put an overlay over the folder. The recorder never sees its copies. */
	if (!broker_is_home_device(status.st_dev)) {
		sys(close, fd);
		return -EXDEV;
	}

	/* The program's umask may have taken away the owner's own rights. */
	if (creates && (status.st_mode & 0600) != 0600)
		sys(fchmod, fd, 0600);
	return fd;
}

static long open_by_path(enum broker_service file, uint32_t number, bool creates)
{
	/* A later recording may have moved the trace aside while this process lives on. */
	static const char *const places[] = { "", LAYOUT_OLD, LAYOUT_OLD_INSIDE };
	char path[PATH_ROOM];
	long fd = -ENOENT;

	for (size_t i = 0; i < COUNT_OF(places) && fd == -ENOENT; i++) {
		compose_path(path, places[i], file, number);
		fd = sys(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | (creates ? O_CREAT : 0),
			 0600);
	}
	return fd < 0 ? fd : check_file(fd, creates);
}

int run_folder_open(enum broker_service file, uint32_t number, bool creates)
{
	long fd = open_by_path(file, number, creates);

	/*
	 * Asking the broker takes a descriptor too, so on -EMFILE the caller must retry in
	 * descriptor_run(). If the folder is in reach, the broker cannot find a missing file
	 * either.
	 */
	if (fd >= 0 || fd == -EMFILE || (fd == -ENOENT && run_folder_is_in_reach()))
		return (int)fd;

	long given = broker_get_file(
		(struct broker_request){ .service = file, .number = number, .creates = creates });

	return (int)(given >= 0 || given == -EMFILE ? given : fd);
}

/* Returns whether `fd` is a descriptor and not an error, and closes it. */
static bool is_granted(long fd)
{
	if (fd >= 0)
		sys(close, fd);
	return fd >= 0;
}

static bool could_open(long fd)
{
	return is_granted(fd) || fd == -EMFILE;
}

long run_folder_allocate(enum broker_service file, uint32_t number, int fd, size_t from, size_t to)
{
	struct broker_request request = { .service = file, .number = number, .size = (uint32_t)to };
	long result = sys_allocate(fd, from, to);

	return result == -EPERM && is_granted(broker_get_file(request)) ? 0 : result;
}

bool run_folder_is_in_reach(void)
{
	return could_open(open_by_path(BROKER_CONTROL, 0, false));
}

/* access() ignores the capabilities that exec drops, so its answer holds for the new program. */
bool run_folder_can_be_joined(void)
{
	char path[PATH_ROOM];

	compose_path(path, "", BROKER_CONTROL, 0);
	return (run_folder_is_in_reach() &&
		sys(faccessat, AT_FDCWD, path, R_OK | W_OK) != -EACCES) ||
	       could_open(broker_get_file((struct broker_request){ .service = BROKER_CONTROL }));
}
