#include "libmcount/features/waits/bind.h"

#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/sync.h"
#include "libmcount/os/lookup.h"

#define UNBOUND "cannot wrap some of libc's functions, so waits in them are not explained"

#define STDIO_READ 14
#define STDIO_WRITE 15

static const struct wrapper *const tables[] = { lock_wrappers, thread_wrappers, io_wrappers };

#define EACH_WRAPPER(wrapper)                                                                      \
	for (size_t table = 0; table < COUNT_OF(tables); table++)                                  \
		for (const struct wrapper *(wrapper) = tables[table]; (wrapper)->name; (wrapper)++)

/* Before glibc 2.34, threads are in libpthread, and libc has stand-ins for parts of it. */
static const struct link_map *find_library(const char *prefix)
{
	for (const struct link_map *object = lookup_first_object(); object;
	     object = object->l_next) {
		const char *slash = strrchr(object->l_name, '/');

		if (slash && strncmp(slash + 1, prefix, strlen(prefix)) == 0)
			return object;
	}
	return NULL;
}

static void *choose(const char *name, uintptr_t address)
{
	EACH_WRAPPER(wrapper)
		if ((uintptr_t)*wrapper->real == address && strcmp(wrapper->name, name) == 0)
			return wrapper->function;
	return NULL;
}

static void rebind(const char *name, uintptr_t *place)
{
	void *function = *place ? choose(name, *place) : NULL;

	if (function && !apply_pointer_anywhere(place, (uintptr_t)function))
		process_gap(UNBOUND, 0);
}

/* Stdio reaches the kernel through tables of functions, and not through libc's symbols. */
static void rebind_stdio(const struct link_map *libc)
{
	static const char *const names[] = { "_IO_file_jumps", "_IO_wfile_jumps" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		uintptr_t *table = lookup_in(libc, names[i]);

		if (table) {
			rebind("_IO_file_read", &table[STDIO_READ]);
			rebind("_IO_file_write", &table[STDIO_WRITE]);
		}
	}
}

static void bind_wrappers(void)
{
	const struct link_map *const libraries[] = { find_library("libpthread.so"),
						     find_library("libc.so") };

	for (size_t i = 0; i < COUNT_OF(libraries); i++)
		EACH_WRAPPER(wrapper)
			if (libraries[i] && !*wrapper->real)
				*wrapper->real = lookup_in(libraries[i], wrapper->name);
	if (!libraries[1] || !lookup_redirect_each(libraries[1], choose) ||
	    (libraries[0] && !lookup_redirect_each(libraries[0], choose)))
		process_gap(UNBOUND, 0);

	if (libraries[1])
		rebind_stdio(libraries[1]);

	/* Rebind existing imports. Later and lazy ones get the wrappers from the loader. */
	for (const struct link_map *object = lookup_first_object(); object; object = object->l_next)
		if (!runtime_contains((uintptr_t)object->l_ld))
			lookup_each_binding(object, rebind);
}

bool bind_is_relayed(uintptr_t function, bool from_outside)
{
	EACH_WRAPPER(wrapper)
		if ((uintptr_t)*wrapper->real == function)
			return !from_outside || strncmp(wrapper->name, "_IO_", 4) != 0;
	return false;
}

void bind_setup(void)
{
	static bool is_bound;

	if (recording.waits || !recording.control->waits || recording_is_over())
		return;
	if (!is_bound)
		modules_hold(runtime_call_plain, bind_wrappers);
	is_bound = recording.waits = true;
	sync_begin_thread(0);
}
