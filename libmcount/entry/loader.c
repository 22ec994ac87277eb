#include "libmcount/entry/loader.h"

#include <dlfcn.h>
#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/core/feature.h"
#include "libmcount/core/runtime.h"
#include "libmcount/entry/exec.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/waits/bind.h"
#include "libmcount/native/native.h"
#include "libmcount/native/patch.h"
#include "libmcount/os/lookup.h"
#include "libmcount/python/python.h"

#define UNBOUND "cannot bind a library to xtrace, so its calls or its children may be left out"

/* Until the first dlopen, no library can have RTLD_DEEPBIND, so none needs bind_imports(). */
static bool has_opened;

/*
 * Restores the real return address, and returns the function to jump to. After a tail call from a
 * traced function, the loader would otherwise take our return stub for its caller, and use the
 * runtime's search path and scope.
 */
void *loader_before_call(uintptr_t *return_slot, enum loader_call call)
{
	static const char *const names[] = { "dlopen", "dlmopen", "dlsym", "dlvsym" };
	static void *functions[LOADER_CALLS];

	native_release_slot(return_slot);
	if (call == LOADER_DLOPEN)
		has_opened = true;
	if (call == LOADER_DLMOPEN && recording.control)
		process_gap(
			"a library was loaded with dlmopen; if that was into another namespace, "
			"its calls are left out",
			0);
	return lookup_next(&functions[call], names[call]);
}

/* The hooks that compilers call. libc defines them too, and under RTLD_DEEPBIND libc's win. */
static const char *const hooks[] = { "mcount", "_mcount", "__fentry__", "__cyg_profile_func_enter",
				     "__cyg_profile_func_exit" };

static bool is_hook(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(hooks); i++)
		if (strcmp(name, hooks[i]) == 0)
			return true;
	return false;
}

/* Returns the runtime's function that the import `name` should be bound to, or 0. */
static uintptr_t stand_in_for(const char *name)
{
	if (exec_unexported(name))
		return (uintptr_t)exec_unexported(name);
	if (!runtime.is_late)
		return is_hook(name) && runtime_contains((uintptr_t)lookup_anywhere(name))
			       ? (uintptr_t)lookup_own(name)
			       : 0;

	/* Skip dlopen, dlmopen, dlsym and dlvsym: only -P needs their wrappers. */
	return strncmp(name, "dl", 2) != 0 || strcmp(name, "dlclose") == 0 || recording.patching
		       ? (uintptr_t)lookup_own(name)
		       : 0;
}

static void bind_import(const char *name, uintptr_t *place)
{
	uintptr_t own = stand_in_for(name);

	if (own && *place != own && !apply_pointer_anywhere(place, own))
		process_gap(UNBOUND, 0);
}

static void bind_imports(void *address)
{
	struct dl_phdr_info object;

	if (runtime_contains((uintptr_t)address) || !lookup_holder((uintptr_t)address, &object))
		return;

	struct link_map map = lookup_link_map(&object);
	bool is_wanted = runtime.is_late;

	for (const struct link_map *own = lookup_first_object(); own; own = own->l_next)
		if (own->l_ld == map.l_ld)
			python_note_library(own);
	for (size_t i = 0; i < COUNT_OF(hooks); i++)
		is_wanted |= lookup_imports(&map, hooks[i]);
	if (is_wanted) {
		process_lock_patches();
		lookup_each_binding(&map, bind_import);
		process_unlock_patches();
	}
}

static int count_loads(struct dl_phdr_info *object, size_t size UNUSED, void *count)
{
	*(uint64_t *)count = object->dlpi_adds;
	return 1;
}

/* This takes a millisecond, so a series of blocks repeats it only if something has changed. */
static void bind_each(void)
{
	static uint64_t bound_loads, bound_edition;
	uint64_t loads = 0;

	dl_iterate_phdr(count_loads, &loads);
	if (recording.control->keeps_patches && loads == bound_loads &&
	    recording.edition == bound_edition)
		return;
	bound_loads = loads;
	bound_edition = recording.edition;
	for (const struct link_map *object = lookup_first_object(); object; object = object->l_next)
		bind_imports(object->l_ld);
}

static void bind_unexported(const char *name, uintptr_t *place)
{
	if (exec_unexported(name))
		bind_import(name, place);
}

/* Redirects libc's symbols to the wrappers that we do not export, and rebinds existing imports. */
static void wrap_unexported(void)
{
	static const char *const names[] = { "pidfd_spawn", "pidfd_spawnp" };

	process_lock_patches();
	for (const struct link_map *object = lookup_first_object(); object;
	     object = object->l_next) {
		bool is_libc = lookup_in(object, "gnu_get_libc_version");

		for (size_t i = 0; is_libc && i < COUNT_OF(names); i++)
			if (!lookup_redirect(object, names[i], exec_unexported(names[i])))
				process_gap(UNBOUND, 0);
		if (lookup_imports(object, names[0]))
			lookup_each_binding(object, bind_unexported);
	}
	process_unlock_patches();
}

static void tell_of(uintptr_t address, bool is_starting)
{
	struct dl_phdr_info object;

	if (runtime_contains(address) || !lookup_holder(address, &object))
		return;

	struct link_map map = lookup_link_map(&object);

	FEATURES_TELL(code_loaded, &map, is_starting);
}

static void tell_of_starting(void *address)
{
	tell_of((uintptr_t)address, true);
}

static void tell_of_each(void)
{
	for (const struct link_map *object = lookup_first_object(); object; object = object->l_next)
		tell_of((uintptr_t)object->l_ld, false);
}

static void tell_of_new(void)
{
	static uint64_t told_loads;
	uint64_t loads = 0;

	dl_iterate_phdr(count_loads, &loads);
	if (loads != told_loads)
		tell_of_each();
	told_loads = loads;
}

static void meet_first_objects(void)
{
	tell_of_each();
	for (const struct link_map *object = lookup_first_object(); object; object = object->l_next)
		python_note_library(object);
	if (exec_unexported("pidfd_spawn"))
		wrap_unexported();
}

void loader_bind_all(void)
{
	if (runtime.is_late)
		modules_hold(runtime_call_plain, bind_each);
	modules_hold(runtime_call_plain, tell_of_new);
}

void loader_on_load(void)
{
	static bool has_begun;
	uintptr_t loading = (uintptr_t)__builtin_return_address(0);

	if (!runtime_start())
		return;
	if (!has_begun && !runtime.is_late)
		runtime_run(meet_first_objects);
	has_begun = true;
	if (has_opened || runtime.is_late)
		runtime_call(bind_imports, (void *)loading);
	runtime_call(tell_of_starting, (void *)loading);
	bind_setup();
	python_look();
	patch_new_binaries(loading);
	builtins_on_load(loading);
}

/* Nearly every object's _init calls this, once it is relocated and before its constructors. */
EXPORT void __gmon_start__(void) __attribute__((alias("loader_on_load")));

EXPORT int dlclose(void *handle)
{
	static void *next;
	int (*real)(void *) = lookup_next(&next, "dlclose");
	int result = real(handle);

	if (recording.control) {
		native_forget_unloaded();
		python_forget_unloaded();
	}
	return result;
}
