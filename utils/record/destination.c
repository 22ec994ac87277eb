#include "utils/record/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/job.h"
#include "utils/format/layout.h"
#include "utils/record/datadir.h"

struct expansion {
	char *path;
	bool has_host;
	bool has_pid;
	bool has_rank;
};

static bool has_terminal(void)
{
	AUTO_CLOSE int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0;
}

/* The kernel takes any bytes for a name, and this one must stay a single part of a path. */
static char *name_host(void)
{
	struct utsname host;

	uname(&host);
	for (char *c = host.nodename; *c; c++)
		if (*c == '/' || (*c == '.' && c == host.nodename))
			*c = '_';
	return memory_string(*host.nodename ? host.nodename : "_");
}

/* Any other percent sign stands for itself. */
static struct expansion expand(const char *pattern, int pid, uint32_t rank)
{
	struct expansion result = { .path = memory_string("") };

	for (const char *at = pattern; *at; at++) {
		int letter = *at == '%' && at[1] && strchr("hpr%", at[1]) ? *++at : 0;
		AUTO_FREE char *piece = letter == 'h'	? name_host()
					: letter == 'p' ? memory_format("%d", pid)
					: letter == 'r' ? memory_format("%u", rank)
							: memory_format("%c", *at);

		memory_replace(&result.path, memory_format("%s%s", result.path, piece));
		result.has_host |= letter == 'h';
		result.has_pid |= letter == 'p';
		result.has_rank |= letter == 'r';
	}
	return result;
}

static bool make_parents(const char *path, struct error *error)
{
	for (const char *end = path + strspn(path, "/");
	     (end = strchr(end, '/')) && end[strspn(end, "/")]; end++) {
		AUTO_FREE char *parent = memory_format("%.*s", (int)(end - path), path);

		if (access(parent, F_OK) != 0 && mkdir(parent, 0777) != 0 && errno != EEXIST)
			return error_set(error, "cannot create %s: %s", parent, strerror(errno));
	}
	return true;
}

bool destination_prepare(struct destination *destination, const char *pattern, int pid,
			 struct error *error)
{
	struct job_place place = job_find_place(environ, has_terminal);
	struct expansion found = expand(pattern, pid, place.rank);
	bool is_own = found.has_pid || found.has_rank;

	*destination = (struct destination){ found.path, found.has_rank && !place.size };
	if (is_own || !job_is_parallel(place) || !*found.path)
		return !(is_own || found.has_host) || make_parents(found.path, error);

	AUTO_FREE char *shared = found.path;
	const char *slash = shared[strlen(shared) - 1] == '/' ? "" : "/";

	destination->path =
		memory_format("%s%s" DATADIR_RANK_PREFIX "%u", shared, slash, place.rank);
	return make_parents(destination->path, error) &&
	       datadir_clear_for_job(shared, place.size, error);
}
