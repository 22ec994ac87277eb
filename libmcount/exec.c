/* These run in vfork children and in signal handlers, so they allocate on the stack alone. */
#include "libmcount/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libmcount/loadable.h"
#include "libmcount/lookup.h"
#include "libmcount/pause.h"
#include "libmcount/process.h"
#include "libmcount/runtime.h"
#include "libmcount/sync/sync.h"
#include "utils/format/layout.h"

#define PRELOAD "LD_PRELOAD="
#define RUN LAYOUT_ENVIRONMENT "="
#define STATE LAYOUT_STATE "="

enum route {
	EXECVE,
	EXECVPE,
	FEXECVE,
	EXECVEAT,
	SPAWN,
	SPAWNP,
	PIDFD_SPAWN,
	PIDFD_SPAWNP,
	ROUTES
};

struct request {
	enum route route;
	const char *path;
	char *const *arguments;
	int fd;
	int flags;
	int *child; /* takes its id, or from the PIDFD routes a descriptor */
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

static void *real_function(enum route route)
{
	static const char *const names[ROUTES] = {
		"execve",      "execvpe",      "fexecve",     "execveat",
		"posix_spawn", "posix_spawnp", "pidfd_spawn", "pidfd_spawnp",
	};
	static void *functions[ROUTES];

	return lookup_next(&functions[route], names[route]);
}

/* The run folder that the process started with, which it may since have left for another. */
static const char *first_run;

void exec_setup(void)
{
	first_run = exec_variable(environ, RUN);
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
		break;
	}
	sync_spawn(CAUSE_SPAWN);

	int error =
		((typeof(posix_spawn) *)real)(request->child, request->path, request->actions,
					      request->attributes, request->arguments, environment);

	bool has_pid = !error && request->child && request->route < PIDFD_SPAWN;

	sync_wake(OUTCOME_DONE, has_pid ? (uint64_t)*request->child : 0);
	return error;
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

const char *exec_state(void)
{
	static const char *const states[] = { "", LAYOUT_STARTED, LAYOUT_STOPPED };

	return states[pause_chosen()];
}

static bool is_ready(char *const environment[], const char *preload, const char *run)
{
	const char *state = exec_variable(environment, STATE);

	return run && strcmp(run, runtime.folder) == 0 &&
	       strstr(preload, control_string(runtime.control, CONTROL_RUNTIME, NULL)) &&
	       strcmp(state ? state : "", exec_state()) == 0;
}

static int call_with_runtime(const struct request *request, char *const environment[],
			     const char *preload)
{
	const char *library = control_string(runtime.control, CONTROL_RUNTIME, NULL);
	size_t count = 0, kept = 0;

	while (environment && environment[count])
		count++;

	char *entries[count + 4];
	char state_entry[sizeof(STATE LAYOUT_STARTED LAYOUT_STOPPED)];
	char preload_entry[sizeof(PRELOAD ":") + strlen(library) + strlen(preload)];
	char run_entry[sizeof(RUN) + strlen(runtime.folder)];
	char *at = stpcpy(preload_entry, PRELOAD);

	if (!strstr(preload, library))
		at = stpcpy(stpcpy(at, library), *preload ? ":" : "");
	stpcpy(at, preload);
	for (size_t i = 0; i < count; i++)
		if (!starts_with(environment[i], PRELOAD) && !starts_with(environment[i], RUN) &&
		    !starts_with(environment[i], STATE))
			entries[kept++] = environment[i];
	stpcpy(stpcpy(run_entry, RUN), runtime.folder);
	stpcpy(stpcpy(state_entry, STATE), exec_state());
	entries[kept++] = preload_entry;
	entries[kept++] = run_entry;
	if (state_entry[strlen(STATE)])
		entries[kept++] = state_entry;
	entries[kept] = NULL;
	return call_real(request, entries);
}

/* The loader would complain on the program's stderr of a runtime that it cannot load. */
static int call_without_runtime(const struct request *request, char *const environment[],
				const char *preload)
{
	const char *library = control_string(runtime.control, CONTROL_RUNTIME, NULL);
	const char *found = strstr(preload, library);
	size_t count = 0, kept = 0;

	if (!found || !environment)
		return call_real(request, environment);
	while (environment[count])
		count++;

	char *entries[count + 1];
	char preload_entry[sizeof(PRELOAD) + strlen(preload)];
	const char *rest = found + strlen(library);

	stpcpy(mempcpy(stpcpy(preload_entry, PRELOAD), preload, (size_t)(found - preload)),
	       rest + strspn(rest, ": "));
	for (size_t i = 0; i < count; i++)
		if (!starts_with(environment[i], PRELOAD) && !starts_with(environment[i], RUN))
			entries[kept++] = environment[i];
	if (strcmp(preload_entry, PRELOAD) != 0)
		entries[kept++] = preload_entry;
	entries[kept] = NULL;
	return call_real(request, entries);
}

static bool is_searched(const struct request *request)
{
	return request->route == EXECVPE || request->route == SPAWNP ||
	       request->route == PIDFD_SPAWNP;
}

static int folder_of(const struct request *request)
{
	return request->route == FEXECVE || request->route == EXECVEAT ? request->fd : AT_FDCWD;
}

static void log_untraced(void *reason)
{
	struct log_record record = { .type = LOG_GAP };

	record.numbers[GAP_PID] = (uint64_t)sys(getpid);
	record.strings[GAP_REASON] = log_text(reason);
	process_log(&record);
	runtime.control->gaps++;
}

static void report_untraced(const struct request *request, const char *why)
{
	static const char middle[] = " is not traced, as it ";
	bool has_path = request->path && *request->path && strlen(request->path) < PATH_MAX;
	const char *name = has_path ? request->path : "a program";
	char reason[strlen(name) + sizeof(middle) + strlen(why)];

	/* A caller that searches PATH itself tries many files that it cannot run. */
	if (has_path && !is_searched(request) &&
	    sys(faccessat, folder_of(request), name, X_OK) != 0)
		return;
	stpcpy(stpcpy(stpcpy(reason, name), middle), why);
	runtime_call(log_untraced, reason);
}

/* access() judges as the new program will be judged: without the capabilities that exec drops. */
bool exec_can_be_joined(void)
{
	const char *library = control_string(runtime.control, CONTROL_RUNTIME, NULL);
	char control[strlen(runtime.folder) + sizeof("/" LAYOUT_CONTROL)];

	runtime_path(control, 0, LAYOUT_CONTROL);
	return runtime_is_reachable() &&
	       sys(faccessat, AT_FDCWD, control, R_OK | W_OK) != -EACCES &&
	       sys(faccessat, AT_FDCWD, library, R_OK) == 0;
}

static enum obstacle find_obstacle(const struct request *request)
{
	const char *path = request->path ? request->path : "";

	return is_searched(request) ? loadable_search(path, exec_variable(environ, "PATH="))
				    : loadable_check(folder_of(request), path);
}

/*
 * ctypes.util.find_library runs glibc's ldconfig, which is static and has nothing that would be
 * traced. No rule could say that of static programs in general: a stripped one may hold an
 * interpreter, or be instrumented. On Ubuntu a script of that name runs ldconfig.real.
 */
static bool is_ldconfig(const struct request *request)
{
	const char *path = request->path ? request->path : "", *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	return !runtime.patching &&
	       (strcmp(name, "ldconfig") == 0 || strcmp(name, "ldconfig.real") == 0);
}

/* valgrind's launcher runs a static tool, which loads the program, and so the runtime, itself. */
static bool is_valgrind_tool(char *const environment[])
{
	return exec_variable(environment, "VALGRIND_LAUNCHER=") &&
	       !exec_variable(environ, "VALGRIND_LAUNCHER=");
}

static int execute(const struct request *request, char *const environment[])
{
	if (!runtime.control)
		return call_real(request, environment);

	const char *preload = exec_variable(environment, PRELOAD);
	const char *run = exec_variable(environment, RUN);

	if (!preload)
		preload = "";
	/* An empty run folder is how a program asks that a child be left out. */
	if (run && !*run)
		return call_without_runtime(request, environment, preload);
	/* Another run folder means another xtrace, which has set up a runtime of its own. */
	if (run && strcmp(run, runtime.folder) != 0 &&
	    !(first_run && strcmp(run, first_run) == 0)) {
		if (!runtime_has_stopped())
			report_untraced(request, "runs under another xtrace, which has its calls");
		return call_real(request, environment);
	}
	if (runtime_has_stopped())
		return call_without_runtime(request, environment, preload);
	if (!exec_can_be_joined()) {
		report_untraced(request, EXEC_UNREACHABLE);
		return call_without_runtime(request, environment, preload);
	}

	enum obstacle obstacle = find_obstacle(request);

	if (obstacle && !(obstacle == OBSTACLE_STATIC &&
			  (is_ldconfig(request) || is_valgrind_tool(environment))))
		report_untraced(request, loadable_reason(obstacle));
	if (obstacle == OBSTACLE_FOREIGN)
		return call_without_runtime(request, environment, preload);

	/* Even a static program keeps the runtime, for those that it runs in turn. */
	if (is_ready(environment, preload, run))
		return call_real(request, environment);
	return call_with_runtime(request, environment, preload);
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

#define SPAWN_WRAPPER(linkage, name, how)                                                          \
	linkage int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,  \
			 const posix_spawnattr_t *attributes, char *const argv[],                  \
			 char *const envp[])                                                       \
	{                                                                                          \
		return execute(&(struct request){ how, path, argv, .child = pid,                   \
						  .actions = actions, .attributes = attributes },  \
			       envp);                                                              \
	}

SPAWN_WRAPPER(EXPORT, posix_spawn, SPAWN)
SPAWN_WRAPPER(EXPORT, posix_spawnp, SPAWNP)
SPAWN_WRAPPER(static, on_pidfd_spawn, PIDFD_SPAWN)
SPAWN_WRAPPER(static, on_pidfd_spawnp, PIDFD_SPAWNP)

void *exec_unexported(const char *name)
{
	if (strcmp(name, "pidfd_spawn") == 0 && real_function(PIDFD_SPAWN))
		return on_pidfd_spawn;
	if (strcmp(name, "pidfd_spawnp") == 0 && real_function(PIDFD_SPAWNP))
		return on_pidfd_spawnp;
	return NULL;
}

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
