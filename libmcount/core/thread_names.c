#include "libmcount/core/thread_names.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/os/address_map.h"
#include "libmcount/os/lookup.h"
#include "utils/format/thread_name.h"

/* A program may put a job's number in every name, so names past this count are cut, not logged. */
#define MAX_LOGGED 4096u
#define MAX_NAME_SIZE 200
#define KERNEL_NAME_LENGTH 15

/* This thread's names. Other threads reach them through `by_thread`, under the process lock. */
static THREAD_LOCAL struct named {
	struct thread_identity *identity; /* NULL while it has no ring */
	const void *object;		  /* its threading.Thread, if it was seen to run one */
	uint64_t digest;		  /* of its name from Python, or 0 */
	uint64_t short_digest;		  /* of as much of that as the kernel would keep */
} own;

static struct address_map by_thread = ADDRESS_MAP_EMPTY;
static struct address_map logged = ADDRESS_MAP_EMPTY;

static void *next_setname;

/* Salts the key: a forked child inherits both maps, but not its parent's threads or log. */
static uintptr_t key_of(uint64_t value)
{
	return checksum(process.first_serial, &value, 1) | 1;
}

static uint64_t digest_of(const char *name, size_t limit)
{
	return thread_name_digest(name, strnlen(name, limit));
}

void thread_names_open(struct thread_identity *identity)
{
	sys(prctl, PR_GET_NAME, identity->name);
	if (!thread_is_settled())
		return;
	process_lock();
	own = (struct named){ .identity = identity };
	address_map_set(&by_thread, key_of(pthread_self()), (uintptr_t)&own);
	process_unlock();
}

void thread_names_read(struct thread_identity *identity)
{
	char path[64], name[sizeof(identity->name) + 1];

	stpcpy(sys_put_number(stpcpy(path, "/proc/self/task/"), (uint32_t)identity->tid), "/comm");
	sys_read_text(path, name, sizeof(name));
	memcpy(identity->name, name, strcspn(name, "\n"));
}

/* Picks up a name that was set without our wrappers, as by writing to /proc. */
static void ask_kernel(struct thread_identity *identity)
{
	if (thread_name_form(identity) == THREAD_NAME_PLAIN && identity->tid == sys(gettid))
		sys(prctl, PR_GET_NAME, identity->name);
}

void thread_names_close(struct thread_identity *identity)
{
	ask_kernel(identity);
	if (own.identity != identity)
		return;
	process_lock();
	own.identity = NULL;
	if (address_map_get(&by_thread, key_of(pthread_self())))
		address_map_set(&by_thread, key_of(pthread_self()), 0);
	process_unlock();
}

/* Call with the process lock held. */
static struct named *find(pthread_t thread)
{
	return (struct named *)address_map_get(&by_thread, key_of(thread));
}

__attribute__((destructor)) static void on_exit_process(void)
{
	if (recording.control && process.serial && find(pthread_self()))
		ask_kernel(own.identity);
}

/* Logs the name unless it is logged already. Returns whether the log has it. */
static bool log_once(const char *name)
{
	struct log_record record = { .type = LOG_THREAD_NAMES };
	uintptr_t key = key_of(digest_of(name, MAX_NAME_SIZE));

	if (address_map_get(&logged, key))
		return true;
	record.strings[THREAD_NAMES_TEXT] =
		(struct log_string){ name, strnlen(name, MAX_NAME_SIZE) };
	if (logged.table->used >= MAX_LOGGED || !process_log(&record))
		return false;
	process_store(&logged, key, true);
	return true;
}

static void note_python_name(struct named *named, const char *name)
{
	named->digest = digest_of(name, MAX_NAME_SIZE);
	named->short_digest = digest_of(name, KERNEL_NAME_LENGTH);
}

/* Whether the thread runs `object`. The ident of a Thread that has ended may have been reused. */
static bool runs(const struct named *named, const void *object)
{
	return named->object ? named->object == object
			     : named == &own || named->identity->tid == named->identity->pid;
}

void thread_names_change(pthread_t thread, const void *object, const char *name)
{
	bool is_logged = log_once(name);

	process_lock();

	struct named *named = find(thread);

	if (named && (!object || runs(named, object))) {
		note_python_name(named, name);
		if (is_logged)
			thread_name_set_digest(named->identity, named->digest);
		else
			thread_name_set_short(named->identity, name);
	}
	process_unlock();
}

/* Nearly every thread's name is unique, so write it to the ring and keep the log small. */
void thread_names_write(struct thread *thread, const char *name)
{
	static uint32_t announced;

	if (announced != process.serial &&
	    process_log(&(struct log_record){ .type = LOG_THREAD_NAMES }))
		announced = process.serial;
	thread_note(thread, NOTE_THREAD_NAME, name, strnlen(name, NOTE_MAX_SIZE));
}

void thread_names_adopt(const void *object, const char *name)
{
	/* Adopted before, so this follows a pause, in which the thread may have been renamed. */
	if (own.object) {
		if (own.digest != digest_of(name, MAX_NAME_SIZE))
			thread_names_change(pthread_self(), object, name);
		return;
	}
	thread_names_write(thread_own(), name);
	process_lock();
	own.object = object;
	note_python_name(&own, name);
	process_unlock();
}

struct renaming {
	pthread_t thread;
	const char *name;
};

static void follow_kernel(void *argument)
{
	const struct renaming *renaming = argument;
	char name[KERNEL_NAME_LENGTH + 1] = "";

	memcpy(name, renaming->name, strnlen(renaming->name, KERNEL_NAME_LENGTH));
	process_lock();

	struct named *named = find(renaming->thread);

	/* From 3.14 Python gives the kernel the start of each name, which is no renaming. */
	bool replaces_pythons = named && named->digest &&
				named->short_digest != digest_of(name, KERNEL_NAME_LENGTH);

	if (named && !named->digest)
		memcpy(named->identity->name, name, sizeof(name));
	process_unlock();
	if (replaces_pythons)
		thread_names_change(renaming->thread, NULL, name);
}

void thread_names_after_renaming(pthread_t thread, const char *name)
{
	if (!recording_is_over() && thread_is_settled() && !thread_is_muted())
		runtime_call(follow_kernel, &(struct renaming){ thread, name });
}

static int on_setname(pthread_t thread, const char *name)
{
	int (*real)(pthread_t, const char *) = lookup_next(&next_setname, "pthread_setname_np");
	int result = real ? real(thread, name) : ENOSYS;

	if (result == 0)
		thread_names_after_renaming(thread, name);
	return result;
}

EXPORT int pthread_setname_np(pthread_t thread, const char *name)
	__attribute__((alias("on_setname")));

/* Looks this up early: the search is unsafe once another thread can load or unload a library. */
__attribute__((constructor)) static void find_real(void)
{
	lookup_next(&next_setname, "pthread_setname_np");
}

void thread_names_cover_libc(void)
{
	lookup_cover_next(&next_setname, "pthread_setname_np", on_setname);
}
