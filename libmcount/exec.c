/* These run in vfork children and in signal handlers, so they allocate on the stack alone. */
#include "libmcount/exec.h"

#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libmcount/lookup.h"
#include "libmcount/process.h"
#include "libmcount/runtime.h"
#include "utils/format/layout.h"

#define PRELOAD "LD_PRELOAD="
#define RUN LAYOUT_ENVIRONMENT "="

enum route {
	EXECVE,
	EXECVPE,
	FEXECVE,
	EXECVEAT,
	SPAWN,
	SPAWNP,
	ROUTES
};

struct request {
	enum route route;
	const char *path;
	char *const *arguments;
	int fd;
	int flags;
	pid_t *pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

static void *real_function(enum route route)
{
	static const char *const names[ROUTES] = {
		"execve", "execvpe", "fexecve", "execveat", "posix_spawn", "posix_spawnp",
	};
	static void *functions[ROUTES];

	return lookup_next(&functions[route], names[route]);
}

void exec_setup(void)
{
	for (enum route route = 0; route < ROUTES; route++)
		real_function(route);
}

static int call_real(const struct request *request, char *const environment[])
{
	void *real = real_function(request->route);

	if (!real) {
		errno = ENOSYS;
		return -1;
	}
	switch (request->route) {
	case EXECVE:
	case EXECVPE:
		return ((typeof(execve) *)real)(request->path, request->arguments, environment);
	case FEXECVE:
		return ((typeof(fexecve) *)real)(request->fd, request->arguments, environment);
	case EXECVEAT:
		return ((int (*)(int, const char *, char *const *, char *const *, int))real)(
			request->fd, request->path, request->arguments, environment,
			request->flags);
	default:
		return ((typeof(posix_spawn) *)real)(request->pid, request->path, request->actions,
						     request->attributes, request->arguments,
						     environment);
	}
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *exec_variable(char *const environment[], const char *prefix)
{
	const char *value = NULL;

	for (size_t i = 0; environment && environment[i]; i++)
		if (starts_with(environment[i], prefix))
			value = environment[i] + strlen(prefix);
	return value;
}

static int call_with_runtime(const struct request *request, char *const environment[],
			     const char *preload, const char *run)
{
	const char *library = control_string(runtime.control, CONTROL_RUNTIME, NULL);
	size_t count = 0, kept = 0;

	while (environment && environment[count])
		count++;

	char *entries[count + 3];
	char preload_entry[sizeof(PRELOAD ":") + strlen(library) + strlen(preload)];
	char run_entry[sizeof(RUN) + strlen(runtime.folder)];
	char *at = stpcpy(preload_entry, PRELOAD);

	if (!strstr(preload, library))
		at = stpcpy(stpcpy(at, library), *preload ? ":" : "");
	stpcpy(at, preload);
	for (size_t i = 0; i < count; i++)
		if (!starts_with(environment[i], PRELOAD))
			entries[kept++] = environment[i];
	entries[kept++] = preload_entry;
	if (!run) {
		stpcpy(stpcpy(run_entry, RUN), runtime.folder);
		entries[kept++] = run_entry;
	}
	entries[kept] = NULL;
	return call_real(request, entries);
}

static int execute(const struct request *request, char *const environment[])
{
	if (!runtime.control)
		return call_real(request, environment);

	const char *library = control_string(runtime.control, CONTROL_RUNTIME, NULL);
	const char *preload = exec_variable(environment, PRELOAD);
	const char *run = exec_variable(environment, RUN);

	if (!runtime_is_reachable())
		process_gap("a program was run that cannot open the data directory, as after a "
			    "change of user, so it is not traced",
			    0);

	/* Another run folder means another xtrace, which has set up a runtime of its own. */
	if (run && (strcmp(run, runtime.folder) != 0 || (preload && strstr(preload, library))))
		return call_real(request, environment);
	return call_with_runtime(request, environment, preload ? preload : "", run);
}

static int execute_path(enum route route, const char *path, char *const arguments[],
			char *const environment[])
{
	return execute(&(struct request){ .route = route, .path = path, .arguments = arguments },
		       environment);
}

static int execute_list(enum route route, const char *path, const char *first, va_list rest,
			bool environment_follows)
{
	size_t count = 0;
	va_list copy;

	va_copy(copy, rest);
	for (const char *word = first; word; word = va_arg(copy, char *))
		count++;
	va_end(copy);

	char *arguments[count + 1];

	arguments[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		arguments[i] = va_arg(rest, char *);
	return execute_path(route, path, arguments,
			    environment_follows ? va_arg(rest, char **) : environ);
}

#define LIST_WRAPPER(name, route, environment_follows)                                             \
	EXPORT int name(const char *path, const char *arg, ...)                                    \
	{                                                                                          \
		va_list rest;                                                                      \
		va_start(rest, arg);                                                               \
		int result = execute_list(route, path, arg, rest, environment_follows);            \
		va_end(rest);                                                                      \
		return result;                                                                     \
	}

LIST_WRAPPER(execl, EXECVE, false)
LIST_WRAPPER(execle, EXECVE, true)
LIST_WRAPPER(execlp, EXECVPE, false)

#define SPAWN_WRAPPER(name, how)                                                                   \
	EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,   \
			const posix_spawnattr_t *attributes, char *const argv[],                   \
			char *const envp[])                                                        \
	{                                                                                          \
		return execute(&(struct request){ how, path, argv, .pid = pid, .actions = actions, \
						  .attributes = attributes },                      \
			       envp);                                                              \
	}

SPAWN_WRAPPER(posix_spawn, SPAWN)
SPAWN_WRAPPER(posix_spawnp, SPAWNP)

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
	return execute_path(EXECVE, path, argv, envp);
}

EXPORT int execv(const char *path, char *const argv[])
{
	return execute_path(EXECVE, path, argv, environ);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
	return execute_path(EXECVPE, file, argv, envp);
}

EXPORT int execvp(const char *file, char *const argv[])
{
	return execute_path(EXECVPE, file, argv, environ);
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
	return execute(&(struct request){ FEXECVE, .arguments = argv, .fd = fd }, envp);
}

EXPORT int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
	return execute(&(struct request){ EXECVEAT, path, argv, .fd = fd, .flags = flags }, envp);
}

/* These two start the shell from inside libc, with whatever the environment then is. */
static void check_environment(void)
{
	if (runtime.control && !(exec_variable(environ, PRELOAD) && exec_variable(environ, RUN)))
		process_gap("system() or popen() ran a command after the environment was cleared, "
			    "so it is not traced",
			    0);
}

EXPORT int system(const char *command)
{
	static void *next;

	check_environment();
	return ((typeof(system) *)lookup_next(&next, "system"))(command);
}

EXPORT FILE *popen(const char *command, const char *modes)
{
	static void *next;

	check_environment();
	return ((typeof(popen) *)lookup_next(&next, "popen"))(command, modes);
}
