/* Wraps system() and popen(), which start the shell inside libc, past the wrappers in exec.c. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libmcount/core/process.h"
#include "libmcount/core/run_folder.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/sync.h"
#include "libmcount/entry/environment.h"
#include "libmcount/os/broker.h"
#include "libmcount/os/filters.h"
#include "libmcount/os/lookup.h"
#include "utils/format/layout.h"

#define QUOTE "'\\''"

static char *put_quoted(char *at, const char *text)
{
	for (*at++ = '\''; *text; text++)
		at = *text == '\'' ? stpcpy(at, QUOTE) : mempcpy(at, text, 1);
	return stpcpy(at, "'");
}

/* Prefixes the command with exports of xtrace's variables. The shell itself runs untraced. */
static char *with_environment(const char *command, const char *library)
{
	static const char others[] = "\"${LD_PRELOAD:+:$LD_PRELOAD}\"";
	size_t quoted = strlen(QUOTE) * (strlen(library) + strlen(recording.folder));
	size_t filters = filters_text_size();
	char *line = malloc(quoted + filters + strlen(command) + 256);

	if (!line)
		return NULL;

	char *at = put_quoted(stpcpy(line, "export " ENVIRONMENT_PRELOAD), library);

	at = put_quoted(stpcpy(stpcpy(at, others), " " LAYOUT_ENVIRONMENT "="), recording.folder);
	at = stpcpy(stpcpy(at, " " LAYOUT_STATE "="), environment_state());
	if (filters_binding())
		at = filters_put_text(stpcpy(at, " " LAYOUT_FILTERS "="), filters);
	stpcpy(stpcpy(at, "; "), command);
	return line;
}

/* Returns a malloc'd command to run instead, or NULL. */
static char *prepare(const char *command)
{
	if (!recording.control)
		return NULL;

	const char *library = environment_library();

	/* Withdraw each time, since the program may have restored an environment that it saved. */
	if (!library || filters_binding())
		environment_withdraw();
	if (!command || runtime_has_stopped())
		return NULL;

	const char *preload = environment_find(environ, ENVIRONMENT_PRELOAD);
	const char *run = environment_find(environ, LAYOUT_ENVIRONMENT "=");
	const char *key = environment_find(environ, LAYOUT_KEY "=");
	bool is_ready = library && preload && strstr(preload, library) && run;
	char *line = NULL;

	/* Any user can read a command line, so the broker's key cannot go there. */
	if (!library || environment_obstacle() ||
	    (!(key && strcmp(key, broker_key()) == 0) && !run_folder_is_in_reach()))
		process_gap("a command for system() or popen() is not traced, as it cannot reach "
			    "xtrace's files, as after a change of user or root",
			    0);
	else if (recording.control->in_process
			 ? !(is_ready && strcmp(run, recording.folder) == 0)
			 : !is_ready && run && *run && environment_is_withdrawn())
		line = with_environment(command, library);
	else if (!is_ready)
		process_gap("system() or popen() ran a command after the environment was cleared, "
			    "so it is not traced",
			    0);
	return line;
}

EXPORT int system(const char *command)
{
	static void *next;
	AUTO_FREE char *line = prepare(command);

	sync_spawn(CAUSE_CHILD);

	int status = ((typeof(system) *)lookup_next(&next, "system"))(line ? line : command);

	sync_wake(OUTCOME_DONE, 0);
	return status;
}

EXPORT FILE *popen(const char *command, const char *modes)
{
	static void *next;
	AUTO_FREE char *line = prepare(command);

	sync_spawn(CAUSE_SPAWN);

	FILE *stream = ((typeof(popen) *)lookup_next(&next, "popen"))(line ? line : command, modes);

	sync_wake(OUTCOME_DONE, 0);
	return stream;
}
