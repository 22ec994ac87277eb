#include "libmcount/features/builtins/libraries.h"

#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/code/table.h"
#include "libmcount/code/thunk.h"
#include "libmcount/core/runtime.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/builtins/callables.h"
#include "libmcount/features/builtins/numpy.h"
#include "libmcount/native/native.h"
#include "libmcount/os/lookup.h"

/* From these releases on, the interpreter inlines some calls: warm ones, or with a generator. */
static const struct {
	int since;
	const char *name;
} inlined[] = {
	{ PY(3, 11), "len" }, { PY(3, 11), "isinstance" }, { PY(3, 11), "list.append" },
	{ PY(3, 14), "all" }, { PY(3, 14), "any" },
};

bool libraries_is_interpreter(const struct module *module)
{
	return python.object && module->object.dlpi_addr == python.object->l_addr && module->number;
}

static bool is_inlined(const struct module *module, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(inlined); i++)
		if (python.layout.version >= inlined[i].since && strcmp(name, inlined[i].name) == 0)
			return libraries_is_interpreter(module);
	return false;
}

void libraries_report(long result)
{
	if (result < 0)
		process_lasting_gap("cannot change the code of a binary, so Python's calls to its "
				    "functions are left out",
				    (int)-result, REPLAY_ALWAYS);
	else
		process_lasting_gap(
			"a binary's code in memory is not as in its file; some of Python's "
			"calls to it are left out",
			0, REPLAY_ALWAYS);
}

static struct callable method_of(struct module *module, const struct patch *patch, enum role role)
{
	return (struct callable){
		.address = module->object.dlpi_addr + patch->start,
		.module = module,
		.name = module->callables.file.text + patch->name,
		.role = (uint8_t)role,
		.flags = patch->flags,
		.convention = patch->convention,
	};
}

/* Returns whether the method's entry now leads to the hook. */
static bool patch_method(struct module *module, const struct patch *patch)
{
	const char *text = module->callables.file.text;

	if (is_inlined(module, text + patch->name))
		apply_refuse(module, "the interpreter inlines it", text + patch->name);
	else if (patch->flags & PATCH_BY_POINTER)
		return false;
	else if (!patch->trampoline)
		apply_refuse(module, text + patch->refusal, text + patch->name);
	else if (apply_patch(module, &module->callables, patch))
		return true;
	else
		libraries_report(0);
	return false;
}

static bool has_methods(const struct patch_file *file)
{
	for (size_t i = 0; i < file->header->count; i++)
		if (file->patches[i].flags & PATCH_METHOD)
			return true;
	return false;
}

static long patch_methods(struct module *module)
{
	const struct patch_file *file = &module->callables.file;
	long result = apply_begin(module, &module->callables, 0, UINT64_MAX);

	for (size_t i = 0; result == 0 && i < file->header->count; i++) {
		const struct patch *patch = &file->patches[i];

		if (patch->flags & PATCH_METHOD) {
			struct callable method =
				method_of(module, patch,
					  patch_method(module, patch) ? ROLE_METHOD : ROLE_NONE);

			callables_add(&method);
		}
	}
	apply_end(module, 0, UINT64_MAX);
	return result;
}

/* Aims PyMethodDefs at thunks. That changes a builtin's hash, so none may be in use yet. */
static long change_pointers(struct module *module)
{
	const struct patch_file *file = &module->callables.file;
	size_t count = file->header->pointer_count;
	uintptr_t base = module->object.dlpi_addr;
	struct thunks thunks;
	long result = thunks_begin(&thunks, count);

	for (size_t i = 0; result == 0 && i < count; i++)
		thunks_add(&thunks, module, base + file->pointers[i].function);
	result = result < 0 ? result : thunks_finish(&thunks);
	for (size_t i = 0, first = 0; result == 0 && i < count; i++) {
		const struct patch_pointer *pointer = &file->pointers[i];
		uintptr_t *place = (uintptr_t *)(base + pointer->place);
		struct callable method =
			method_of(module, patch_find(file, pointer->function), ROLE_METHOD);

		/* Aliases share a thunk, since builtins are equal only if their pointers are. */
		first = pointer->function == file->pointers[first].function ? first : i;
		method.address = thunks_at(&thunks, first);
		if (is_inlined(module, method.name) || (first == i && !callables_add(&method)))
			continue;
		module->patched += first == i;
		if (!lookup_segment(&module->object, (uintptr_t)place) ||
		    *place != base + pointer->function ||
		    !apply_pointer(module, place, method.address))
			apply_refuse(module, "its definition in memory is not as in the file",
				     method.name);
	}
	return result;
}

/* In-process, it is too late for thunks. Children refuse too, so all processes count alike. */
static void refuse_pointers(const struct module *module)
{
	const struct patch_file *file = &module->callables.file;

	for (size_t i = 0; i < file->header->pointer_count; i++)
		apply_refuse(module, "it can be hooked only before Python starts",
			     file->text + patch_find(file, file->pointers[i].function)->name);
}

bool libraries_prepare(struct module *module)
{
	if (libraries_is_interpreter(module))
		objects_interpreter = module;
	if (!module->number || !table_load(module, libraries_is_interpreter(module)))
		return false;
	if (module->has_methods)
		return true;
	module->has_methods = true;
	numpy_note_library(module);

	long result = has_methods(&module->callables.file) ? patch_methods(module) : 0;

	if (recording.control->in_process)
		refuse_pointers(module);
	else if (result == 0 && module->callables.file.header->pointer_count)
		result = change_pointers(module);
	if (result < 0)
		libraries_report(result);
	apply_log(module, log_text(""));
	return true;
}

void libraries_prepare_extension(void *address)
{
	struct dl_phdr_info object;

	if (!lookup_holder((uintptr_t)address, &object))
		return;

	struct link_map map = lookup_link_map(&object);

	if (object.dlpi_addr != python.object->l_addr &&
	    (lookup_imports(&map, "Py") || lookup_imports(&map, "_Py"))) {
		process_lock_patches();
		libraries_prepare(modules_find((uintptr_t)address));
		process_unlock_patches();
	}
}

void builtins_on_load(uintptr_t address)
{
	if (native_is_dormant)
		builtins_note_unseen();
	else if (recording.control->libcall && python.hook != PYTHON_HOOK_DEFAULT && python.object)
		runtime_call(libraries_prepare_extension, (void *)address);
}
