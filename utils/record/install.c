#include "utils/record/install.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "utils/base/memory.h"

static bool links_to(const char *link, const char *target)
{
	AUTO_FREE char *real = realpath(link, NULL);

	return real && strcmp(real, target) == 0;
}

/*
 * The loader splits LD_PRELOAD at spaces and colons, with no way to quote them. The link stays, as
 * descendants of the recorded program may need it for longer than the recorder runs.
 */
static char *make_plain_link(const char *target, struct error *error)
{
	AUTO_FREE char *folder = memory_format("/tmp/xtrace-%u", (unsigned)geteuid());
	char *link = memory_format("%s/libmcount-%08lx.so", folder,
				   crc32(0, (const Bytef *)target, (uInt)strlen(target)));
	struct stat status;

	mkdir(folder, 0700);
	if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
	    (status.st_mode & 022) || (symlink(target, link) != 0 && errno != EEXIST) ||
	    !links_to(link, target)) {
		error_set(error,
			  "cannot preload %s, whose path has a space or a colon, nor link to it "
			  "safely from %s; move xtrace",
			  target, folder);
		free(link);
		return NULL;
	}
	return link;
}

static char *find_cache(void)
{
	const char *folder = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	if (folder && folder[0] == '/')
		return memory_format("%s/xtrace/plans", folder);
	return home && home[0] == '/' ? memory_format("%s/.cache/xtrace/plans", home) : NULL;
}

/*
 * xtrace-helper needs the libraries that xtrace does, wherever the program has moved to and
 * whatever it has made of its own environment. So relative folders are made absolute.
 */
static char *find_libraries(void)
{
	const char *folders = getenv("LD_LIBRARY_PATH");

	if (!folders || !*folders)
		return NULL;

	AUTO_FREE char *copy = memory_string(folders);
	char *rest = copy, *entry = NULL;

	for (const char *folder; (folder = strsep(&rest, ":;"));) {
		AUTO_FREE char *real =
			folder[0] == '/' ? NULL : realpath(*folder ? folder : ".", NULL);

		memory_replace(&entry, memory_format("%s%s%s", entry ? entry : "LD_LIBRARY_PATH=",
						     entry ? ":" : "", real ? real : folder));
	}
	return entry;
}

bool install_find(struct install *install, struct error *error)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);

	*install = (struct install){ .libraries = find_libraries(), .cache = find_cache() };
	if (!self)
		return error_set(error, "cannot find its own executable in /proc: %s",
				 strerror(errno));
	*strrchr(self, '/') = '\0';

	AUTO_FREE char *runtime = memory_format("%s/../lib/xtrace/libmcount.so", self);
	AUTO_FREE char *real = realpath(runtime, NULL);

	install->helper = memory_format("%s/../lib/xtrace/xtrace-helper", self);
	if (!real)
		return error_set(error, "cannot find its runtime, %s: %s", runtime,
				 strerror(errno));
	install->runtime =
		strpbrk(real, " :$") ? make_plain_link(real, error) : memory_string(real);
	return install->runtime != NULL;
}

void install_free(struct install *install)
{
	free(install->runtime);
	free(install->helper);
	free(install->libraries);
	free(install->cache);
}
