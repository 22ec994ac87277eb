#include "utils/page/browser.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/memory.h"

/* It may last as long as the browser does, so it is left to run on. */
#define DESKTOP_OPENER                                                                             \
	"if [ -n \"$DISPLAY$WAYLAND_DISPLAY\" ] && command -v xdg-open >/dev/null; then "          \
	"setsid xdg-open \"$1\" </dev/null >/dev/null 2>&1 & fi"

/* The path is the script's $1, so the shell never reads it as code. */
static bool run_shell(const char *script, const char *path)
{
	const char *const words[] = { "sh", "-c", script, "xtrace", path, NULL };
	int status = 1;
	pid_t child;

	/* Writing the page had these ignored, which a browser would inherit. */
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	if (posix_spawn(&child, "/bin/sh", NULL, NULL, (char *const *)words, environ) != 0)
		return false;
	while (waitpid(child, &status, 0) < 0)
		if (errno != EINTR)
			return errno == ECHILD; /* SIGCHLD is ignored, so there is no telling */
	return status == 0;
}

/* By convention, commands to try in turn, with colons between them and perhaps %s for the file. */
static bool run_chosen(const char *choices, const char *path)
{
	AUTO_FREE char *copy = memory_string(choices);
	bool opened = false;

	for (char *rest = copy, *command; !opened && (command = strsep(&rest, ":"));) {
		char *place = strstr(command, "%s");
		AUTO_FREE char *script =
			memory_format("%.*s%s\"$1\"%s",
				      (int)(place ? (size_t)(place - command) : strlen(command)),
				      command, place ? "" : " ", place ? place + 2 : "");

		opened = *command && run_shell(script, path);
	}
	return opened;
}

bool browser_open(const char *path, struct error *error)
{
	const char *choices = getenv("BROWSER");

	/* So that it is taken neither for an option nor for an address. */
	AUTO_FREE char *whole = realpath(path, NULL);
	bool opened = whole && (choices && *choices ? run_chosen(choices, whole)
						    : run_shell(DESKTOP_OPENER, whole));

	return opened || error_set(error, "cannot open %s in a browser; check BROWSER", path);
}
