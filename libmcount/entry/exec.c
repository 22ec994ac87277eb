/* These wrappers run in vfork children and signal handlers, so they allocate only on the stack. */
#include "libmcount/entry/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/sync.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/entry/environment.h"
#include "libmcount/os/loadable.h"
#include "libmcount/os/lookup.h"
#include "utils/format/layout.h"

#define RUN LAYOUT_ENVIRONMENT "="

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
	bool is_raw; /* the program called syscall() */
	int *child;  /* receives the child's pid, or its pidfd on the PIDFD routes */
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

/* The run folder that the process started with. A later recording may use another. */
static const char *first_run;

void exec_setup(void)
{
	first_run = environment_find(environ, RUN);
	for (enum route route = 0; route < ROUTES; route++)
		real_function(route);
}

/* Bypasses libc, which lacks execveat before 2.34. The caller may also be a preloaded execve. */
static int call_kernel(const struct request *request, char *const environment[])
{
	long path = (long)request->path, arguments = (long)request->arguments;

	errno = (int)-(
		request->route == EXECVE
			? arch_syscall(SYS_execve, path, arguments, (long)environment, 0, 0, 0)
			: arch_syscall(SYS_execveat, request->fd, path, arguments,
				       (long)environment, request->flags, 0));
	return -1;
}

static int call_real(const void *context, char *const environment[])
{
	const struct request *request = context;
	void *real = real_function(request->route);

	if (request->is_raw)
		return call_kernel(request, environment);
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

	record.numbers[GAP_PID] = (uint64_t)process_own_pid();
	record.strings[GAP_REASON] = log_text(reason);
	process_log(&record);
	recording.control->gaps++;
}

static void report_untraced(const struct request *request, const char *why)
{
	static const char middle[] = " is not traced, as it ";
	bool has_path = request->path && *request->path && strlen(request->path) < PATH_MAX;
	const char *name = has_path ? request->path : "a program";
	char reason[strlen(name) + sizeof(middle) + strlen(why)];

	/* A caller that searches PATH itself tries many files that cannot run. Ignore those. */
	long access = has_path && !is_searched(request)
			      ? sys(faccessat, folder_of(request), name, X_OK)
			      : 0;

	if (access != 0 && access != -EPERM)
		return;
	stpcpy(stpcpy(stpcpy(reason, name), middle), why);
	runtime_call(log_untraced, reason);
}

static enum obstacle find_obstacle(const struct request *request)
{
	const char *path = request->path ? request->path : "";

	return is_searched(request) ? loadable_search(path, environment_find(environ, "PATH="))
				    : loadable_check(folder_of(request), path);
}

/*
 * ctypes.util.find_library runs glibc's ldconfig, which is static but has nothing to trace, and so
 * needs no gap. Other static programs do: even a stripped one may hold an interpreter, or be
 * instrumented. On Ubuntu, ldconfig is a script that runs ldconfig.real.
 */
static bool is_ldconfig(const struct request *request)
{
	const char *path = request->path ? request->path : "", *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	return !recording.patching &&
	       (strcmp(name, "ldconfig") == 0 || strcmp(name, "ldconfig.real") == 0);
}

/* valgrind's tool is static, but needs no gap: it loads the program, and the runtime with it. */
static bool is_valgrind_tool(char *const environment[])
{
	return environment_find(environment, "VALGRIND_LAUNCHER=") &&
	       !environment_find(environ, "VALGRIND_LAUNCHER=");
}

/* Drops the preload, or a loader that cannot read it would complain on the program's stderr. */
static int call_without_runtime(const struct request *request, char *const environment[])
{
	return environment_pass(environment, NULL, call_real, request);
}

/* No loan if file actions may close the descriptor, or if no runtime will load to close it. */
static int call_with_borrowed_runtime(const struct request *request, char *const environment[],
				      enum obstacle obstacle)
{
	char library[ENVIRONMENT_LOAN_SIZE];
	long fd = obstacle || request->actions ? -1 : environment_borrow_library(library);

	if (fd < 0) {
		report_untraced(request, ENVIRONMENT_NO_LIBRARY);
		return call_without_runtime(request, environment);
	}

	int result = environment_pass(environment, library, call_real, request);

	sys(close, fd);
	return result;
}

static int execute(const struct request *request, char *const environment[])
{
	if (!recording.control)
		return call_real(request, environment);
	if (thread_origin() == THREAD_ORIGIN_VFORK && request->route < SPAWN)
		thread_note_exec();

	const char *run = environment_find(environment, RUN);

	/* An empty run folder is how a program asks that a child be left out. */
	if (run && !*run)
		return call_without_runtime(request, environment);
	/* Another run folder means another xtrace, which has set up a runtime of its own. */
	if (run && strcmp(run, recording.folder) != 0 &&
	    !(first_run && strcmp(run, first_run) == 0)) {
		if (!runtime_has_stopped())
			report_untraced(request, "runs under another xtrace, which has its calls");
		return call_real(request, environment);
	}
	if (runtime_has_stopped())
		return call_without_runtime(request, environment);

	const char *why_not = environment_obstacle();

	if (why_not) {
		report_untraced(request, why_not);
		return call_without_runtime(request, environment);
	}

	enum obstacle obstacle = find_obstacle(request);
	const char *library = environment_library();

	if (obstacle == OBSTACLE_STATIC && is_ldconfig(request) && !library)
		return call_without_runtime(request, environment);
	if (!library)
		return call_with_borrowed_runtime(request, environment, obstacle);
	if (obstacle && !(obstacle == OBSTACLE_STATIC &&
			  (is_ldconfig(request) || is_valgrind_tool(environment))))
		report_untraced(request, loadable_reason(obstacle));

	/* Even a static program keeps the preload, for the programs that it runs in turn. */
	return environment_pass(environment, obstacle == OBSTACLE_FOREIGN ? NULL : library,
				call_real, request);
}

static int execute_path(enum route route, const char *path, char *const arguments[],
			char *const environment[])
{
	return execute(&(struct request){ .route = route, .path = path, .arguments = arguments },
		       environment);
}

long exec_system_call(long number, const long words[])
{
	bool is_at = number == SYS_execveat;
	const long *rest = words + is_at;
	struct request request = {
		.route = is_at ? EXECVEAT : EXECVE,
		.path = (const char *)rest[0],
		.arguments = (char *const *)rest[1],
		.fd = (int)words[0],
		.flags = (int)rest[3],
		.is_raw = true,
	};

	return execute(&request, (char *const *)rest[2]);
}

void exec_check_launched(void)
{
	const char *path = control_string(recording.control, CONTROL_PROGRAM, NULL);

	if (process.number == 1 && path && loadable_check(AT_FDCWD, path) == OBSTACLE_STATIC)
		report_untraced(&(struct request){ .route = EXECVE, .path = path },
				loadable_reason(OBSTACLE_STATIC));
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
