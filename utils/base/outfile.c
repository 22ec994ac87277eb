#include "utils/base/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"

#define MAX_LINKS 40
#define DESCRIPTORS "/proc/self/fd"

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGABRT };

/*
 * The file has no name while it is written, so that even SIGKILL leaves nothing. It has this one
 * just before it is put in place, and from the start on a file system that needs it.
 */
static char draft[PATH_MAX + 32];
static volatile sig_atomic_t has_draft;

static void remove_draft(void)
{
	if (has_draft)
		unlink(draft);
	has_draft = false;
}

static void remove_draft_and_die(int number)
{
	remove_draft();
	raise(number);
}

static void guard_draft(void)
{
	struct sigaction old,
		action = { .sa_handler = remove_draft_and_die, .sa_flags = (int)SA_RESETHAND };

	for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
		if (sigaction(ending_signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(ending_signals[i], &action, NULL);
	atexit(remove_draft);
}

static int folder_length(const char *path)
{
	return (int)(path_base(path) - path);
}

/* Makes the draft: a name for the open file, or a new file if none is open. */
static bool make_draft(struct outfile *file)
{
	AUTO_FREE char *source = memory_format(DESCRIPTORS "/%d", file->out.fd);
	bool is_open = file->out.fd >= 0;
	unsigned number = 0;

	guard_draft();
	do {
		snprintf(draft, sizeof(draft), "%.*s.xtrace-%d-%u", folder_length(file->target),
			 file->target, getpid(), number++);
		if (!is_open)
			file->out.fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		has_draft = is_open ? !linkat(AT_FDCWD, source, AT_FDCWD, draft, AT_SYMLINK_FOLLOW)
				    : file->out.fd >= 0;
	} while (!has_draft && errno == EEXIST);
	return has_draft;
}

/* The regular file, perhaps a new one, that the path leads to, malloc'd; or else NULL. */
static char *find_target(const char *path)
{
	struct stat status, descriptors;
	bool has_descriptors = stat(DESCRIPTORS, &descriptors) == 0;
	char *target = memory_string(path), link[PATH_MAX];

	for (int i = 0; i < MAX_LINKS; i++) {
		if (lstat(target, &status) == 0 ? S_ISREG(status.st_mode) : errno == ENOENT)
			return target;

		int length = (int)readlink(target, link, sizeof(link));

		if (length <= 0 || (has_descriptors && status.st_dev == descriptors.st_dev))
			break;
		memory_replace(&target,
			       memory_format("%.*s%.*s", *link == '/' ? 0 : folder_length(target),
					     target, length, link));
	}
	free(target);
	return NULL;
}

static bool open_replacement(struct outfile *file)
{
	struct stat old;
	bool exists = stat(file->target, &old) == 0;

	if (exists && access(file->target, W_OK) != 0)
		return false;

	AUTO_FREE char *folder = memory_format("%.*s.", folder_length(file->target), file->target);

	if (access(DESCRIPTORS, X_OK) == 0)
		file->out.fd = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
	if (file->out.fd < 0 && !make_draft(file))
		return false;
	if (exists)
		fchmod(file->out.fd, old.st_mode & ACCESSPERMS);
	return true;
}

static bool open_descriptor(struct outfile *file)
{
	if (strcmp(file->path, "-") == 0)
		file->out.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else if ((file->target = find_target(file->path)))
		return open_replacement(file);
	else
		file->out.fd = open(file->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	return file->out.fd >= 0;
}

struct outfile *outfile_open(const char *path, struct error *error)
{
	struct outfile *file = memory_zeroed(1, sizeof(*file));

	file->path = path;
	file->out.fd = -1;
	if (!open_descriptor(file)) {
		error_set(error, "cannot write %s: %s", path, strerror(errno));
		outfile_discard(file);
		return NULL;
	}

	/* These become errors of the write. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (fnmatch("*.gz", path, 0) == 0)
		output_begin_gzip(&file->out);
	return file;
}

/* Returns 0 or an errno. */
static int put_in_place(struct outfile *file)
{
	int fd = file->out.fd;

	if (!has_draft && !make_draft(file))
		return errno;
	file->out.fd = -1;

	/* A network file system may tell of a full disk only now. */
	if (close(fd) != 0 || rename(draft, file->target) != 0)
		return errno;
	has_draft = false;
	return 0;
}

bool outfile_close(struct outfile *file, struct error *error)
{
	output_end_gzip(&file->out);
	output_flush(&file->out);

	int cause = file->out.error || !file->target ? file->out.error : put_in_place(file);

	/* A reader that leaves early is no failure. */
	bool written = !cause || cause == EPIPE ||
		       error_set(error, "cannot write %s: %s", file->path, strerror(cause));

	outfile_discard(file);
	return written;
}

void outfile_discard(struct outfile *file)
{
	file->out.error = ECANCELED;
	output_end_gzip(&file->out);
	if (file->out.fd >= 0)
		close(file->out.fd);
	remove_draft();
	free(file->target);
	free(file);
}
