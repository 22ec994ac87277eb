#include "utils/record/host.h"

#include <pthread.h>
#include <unistd.h>

#include "arch/common/attach.h"
#include "utils/record/header.h"
#include "utils/record/permission.h"
#include "utils/record/procfs.h"
#include "utils/record/stub.h"

#define LAUNCH_INSTEAD "start it under xtrace record instead"

/* A program that has only just been executed has yet to load libc. */
#define START_TRIES 100
#define START_STEP_US 10000

#define MAX_LOADER_STATE 16384

static const char *const function_names[HOST_FUNCTIONS] = {
	[HOST_ERRNO] = "__errno_location",
	[HOST_SYSCALL] = "syscall",
	[HOST_MMAP] = "mmap",
	[HOST_SNPRINTF] = "snprintf",
	[HOST_LOCK_STREAMS] = "_IO_list_lock",
	[HOST_UNLOCK_STREAMS] = "_IO_list_unlock",
	[HOST_MUTEX_LOCK] = "pthread_mutex_lock",
	[HOST_MUTEX_UNLOCK] = "pthread_mutex_unlock",
	[HOST_DLOPEN] = "dlopen",
	[HOST_DLERROR] = "dlerror",
	[HOST_THREAD_CREATE] = "pthread_create",
	[HOST_THREAD_DETACH] = "pthread_detach",
	[HOST_THREAD_SELF] = "pthread_self",
};

/* A process in which some binary exports the symbol is refused. */
static const struct {
	const char *symbol;
	const char *problem;
} unfit[] = {
	{ "__dls3", "uses musl, and xtrace's runtime needs glibc; run it on an image with glibc" },
	{ "__tsan_init",
	  "runs under ThreadSanitizer, which must see each thread begin; " LAUNCH_INSTEAD },
	{ "__msan_init",
	  "runs under MemorySanitizer, which must see each thread begin; " LAUNCH_INSTEAD },
};

/* Before glibc 2.34, threads and dlopen had libraries of their own, whose functions come first. */
static uint64_t find_function(const struct peer *peer, const char *name)
{
	static const char *const libraries[] = { "libpthread.so.0", "libdl.so.2", "libc.so.6" };
	uint64_t address = 0;

	for (size_t i = 0; !address && i < COUNT_OF(libraries); i++)
		address = peer_symbol(peer, peer_library(peer, libraries[i]), name, NULL);
	return address;
}

static bool is_recursive_mutex(const pthread_mutex_t *mutex)
{
	return mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP && !mutex->__data.__list.__prev &&
	       !mutex->__data.__list.__next;
}

/* They are side by side in the loader's private state, at a place that differs between releases. */
static uint64_t find_loader_locks(const struct peer *peer)
{
	uint64_t size = 0, words[MAX_LOADER_STATE / sizeof(uint64_t)];
	uint64_t start =
		peer_symbol(peer, peer_exporter(peer, "_rtld_global"), "_rtld_global", &size);
	pthread_mutex_t pair[2];

	if (!start || size > sizeof(words) || !peer_read(peer, start, words, size))
		return 0;
	for (uint64_t at = 0; at + sizeof(pair) <= size; at += sizeof(*words)) {
		memcpy(pair, (const char *)words + at, sizeof(pair));
		if (is_recursive_mutex(&pair[0]) && is_recursive_mutex(&pair[1]))
			return start + at;
	}
	return 0;
}

bool host_is_loading(const struct host *host)
{
	pthread_mutex_t pair[2];

	return !peer_read(&host->peer, host->loader_locks, pair, sizeof(pair)) ||
	       pair[0].__data.__lock || pair[0].__data.__count || pair[1].__data.__lock ||
	       pair[1].__data.__count;
}

/* The loader may itself have been executed, to run the program. */
static bool is_static(const struct peer *peer)
{
	const struct peer_object *program = peer_object_at(peer, peer_auxiliary(peer, AT_PHDR));

	return program && !peer_auxiliary(peer, AT_BASE) &&
	       !peer_symbol(peer, program, "_rtld_global", NULL);
}

static const char *find_problem_of_status(pid_t pid)
{
	struct procfs_text status = procfs_read(pid, "status");
	char state = *procfs_field(&status, "State");

	if (state == 'Z')
		return "has lost its main thread, and with it its files in /proc; " LAUNCH_INSTEAD;
	if (state == 'T')
		return "is stopped; send it SIGCONT first";
	if (machine_has_shadow_stack(pid, status.text))
		return "has a shadow stack, so no thread can be borrowed; " LAUNCH_INSTEAD;
	return NULL;
}

/* `*may_pass` is set if the program may only be starting. */
static const char *find_problem_of_program(struct host *host, bool *may_pass)
{
	const struct peer *peer = &host->peer;

	*may_pass = false;
	if (is_static(peer))
		return "is statically linked, so it cannot load xtrace's runtime; link it "
		       "dynamically";
	for (size_t i = 0; i < COUNT_OF(unfit); i++)
		if (peer_exporter(peer, unfit[i].symbol))
			return unfit[i].problem;

	const struct peer_object *libc = peer_library(peer, "libc.so.6");

	for (const struct peer_object *other = libc;
	     other && ++other < peer->objects.items + peer->objects.count;)
		if (peer_symbol(peer, other, "gnu_get_libc_version", NULL))
			return "has two copies of libc, as after dlmopen; " LAUNCH_INSTEAD;
	*may_pass = true;
	if (!libc)
		return "does not use glibc or is built for another CPU, so it cannot load xtrace's "
		       "runtime";
	for (size_t i = 0; i < HOST_FUNCTIONS; i++)
		if (!(host->functions[i] = find_function(peer, function_names[i])))
			return "has a glibc before 2.34, and has not loaded libpthread and "
			       "libdl; " LAUNCH_INSTEAD;
	host->loader_locks = find_loader_locks(peer);
	host->stub = stub_find_place(peer);
	return host->loader_locks && host->stub
		       ? NULL
		       : "has a glibc that xtrace cannot enter; " LAUNCH_INSTEAD;
}

bool host_open(struct host *host, pid_t pid, struct error *error)
{
	*host = (struct host){ .opened_at = header_read_clock(CLOCK_MONOTONIC) };
	if (!permission_check_process(pid, error))
		return false;

	const char *problem = find_problem_of_status(pid);
	bool may_pass = !problem;

	for (int tries = 0; may_pass && tries < START_TRIES; tries++) {
		peer_close(&host->peer);
		if (!peer_open(&host->peer, pid, error))
			return false;
		problem = find_problem_of_program(host, &may_pass);
		if (!problem)
			return true;
		if (may_pass)
			usleep(START_STEP_US);
	}
	return error_set(error, "process %d %s", pid, problem);
}
