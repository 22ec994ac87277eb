/*
 * The xtrace command that pip installs. It execs the real one, which lies in the Python package
 * beside its libraries. A console script would start Python first, which takes time, ignores
 * SIGPIPE and may change the locale in the environment, all of which the traced program would
 * inherit. This links libc alone, since its distance from the package differs between installs.
 */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "version.h"

#define STATUS_NOT_FOUND 127

/* Several Pythons may share a prefix, and each have its own version. */
#define COMMAND "xtrace-" XTRACE_VERSION ".dist-info/../xtrace/_native/bin/xtrace"

/* Where installers put packages, from where they put commands. */
static const char *const places[] = {
	"../lib*/py*/*-packages", /* an environment, --user or --prefix */
	"..",			  /* --target */
	"../lib*/python",	  /* --home */
	"../..",		  /* a link into an unpacked wheel */
};

/* As a pattern that matches it alone, with its last slash. */
static size_t find_own_folder(char pattern[static 2 * PATH_MAX])
{
	char self[PATH_MAX];
	ssize_t size = readlink("/proc/self/exe", self, sizeof(self));
	size_t length = 0;

	while (size > 0 && self[size - 1] != '/')
		size--;
	for (ssize_t i = 0; i < size; i++) {
		if (strchr("*?[\\", self[i]))
			pattern[length++] = '\\';
		pattern[length++] = self[i];
	}
	return length;
}

int main(int argc __attribute__((unused)), char **argv)
{
	char pattern[3 * PATH_MAX];
	size_t length = find_own_folder(pattern);

	if (!length) {
		fprintf(stderr, "xtrace: cannot find its own executable in /proc: %s\n",
			strerror(errno));
		return STATUS_NOT_FOUND;
	}
	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		glob_t found;

		snprintf(pattern + length, sizeof(pattern) - length, "%s/" COMMAND, places[i]);
		if (glob(pattern, 0, NULL, &found) == 0) {
			execv(found.gl_pathv[0], argv);
			fprintf(stderr, "xtrace: cannot run the command in its package: %s\n",
				strerror(errno));
			return STATUS_NOT_FOUND;
		}
	}
	fputs("xtrace: cannot find the Python package that this command came with; install it "
	      "again, link to the command instead of copying it, or use python -m xtrace\n",
	      stderr);
	return STATUS_NOT_FOUND;
}
