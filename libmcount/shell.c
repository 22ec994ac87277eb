/* system() and popen() start the shell from inside libc, with whatever the environment then is. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libmcount/exec.h"
#include "libmcount/lookup.h"
#include "libmcount/process.h"
#include "libmcount/runtime.h"
#include "libmcount/sync/sync.h"
#include "utils/format/layout.h"

#define QUOTE "'\\''"

static char *put_quoted(char *at, const char *text)
{
	for (*at++ = '\''; *text; text++)
		at = *text == '\'' ? stpcpy(at, QUOTE) : mempcpy(at, text, 1);
	return stpcpy(at, "'");
}

/* A program that records itself has none of this in its environment. Malloc'd, or NULL. */
static char *with_environment(const char *command, const char *library)
{
	static const char others[] = "\"${LD_PRELOAD:+:$LD_PRELOAD}\"";
	size_t quoted = strlen(QUOTE) * (strlen(library) + strlen(runtime.folder));
	char *line = malloc(quoted + strlen(command) + 256);

	if (!line)
		return NULL;

	char *at = put_quoted(stpcpy(line, "export LD_PRELOAD="), library);

	at = put_quoted(stpcpy(stpcpy(at, others), " " LAYOUT_ENVIRONMENT "="), runtime.folder);
	stpcpy(stpcpy(stpcpy(stpcpy(at, " " LAYOUT_STATE "="), exec_state()), "; "), command);
	return line;
}

/* Returns a malloc'd command to run instead, or NULL. */
static char *prepare(const char *command)
{
	if (!command || runtime_has_stopped())
		return NULL;

	const char *library = control_string(runtime.control, CONTROL_RUNTIME, NULL);
	const char *preload = exec_variable(environ, "LD_PRELOAD=");
	const char *run = exec_variable(environ, LAYOUT_ENVIRONMENT "=");
	bool is_ready = preload && strstr(preload, library) && run;
	char *line = NULL;

	if (!exec_can_be_joined())
		process_gap(
			"a command for system() or popen() is not traced, as it " EXEC_UNREACHABLE,
			0);
	else if (runtime.control->in_process && !(is_ready && strcmp(run, runtime.folder) == 0))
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
	char *line = prepare(command);

	sync_spawn(CAUSE_CHILD);

	int status = ((typeof(system) *)lookup_next(&next, "system"))(line ? line : command);

	sync_wake(OUTCOME_DONE, 0);
	free(line);
	return status;
}

EXPORT FILE *popen(const char *command, const char *modes)
{
	static void *next;
	char *line = prepare(command);

	sync_spawn(CAUSE_SPAWN);

	FILE *stream = ((typeof(popen) *)lookup_next(&next, "popen"))(line ? line : command, modes);

	sync_wake(OUTCOME_DONE, 0);
	free(line);
	return stream;
}
