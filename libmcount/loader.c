#include "libmcount/loader.h"

#include <dlfcn.h>

#include "libmcount/builtins/builtins.h"
#include "libmcount/lookup.h"
#include "libmcount/native/native.h"
#include "libmcount/patch/patch.h"
#include "libmcount/python/python.h"
#include "libmcount/runtime.h"

/*
 * After a tail call from a traced function, the loader would take a return stub for the caller, and
 * use the runtime's search path and scope. Returns the function to jump to.
 */
void *loader_before_call(uintptr_t *return_slot, enum loader_call call)
{
	static const char *const names[] = { "dlopen", "dlmopen", "dlsym", "dlvsym" };
	static void *functions[LOADER_CALLS];

	native_release_slot(return_slot);
	return lookup_next(&functions[call], names[call]);
}

void loader_on_load(void)
{
	uintptr_t loading = (uintptr_t)__builtin_return_address(0);
	if (!runtime_start())
		return;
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

	if (runtime.control) {
		native_forget_unloaded();
		python_forget_unloaded();
	}
	return result;
}
