#include "libmcount/features/builtins/callables.h"

#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/core/runtime.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/builtins/libraries.h"
#include "utils/format/name.h"

#define BLOCK_SIZE 1024u

struct address_map callables_known = ADDRESS_MAP_EMPTY;

static struct callable *blocks[(1u << CALLABLES_BITS) / BLOCK_SIZE];
static uint32_t count;

static struct callable *numbered(uint32_t number)
{
	return &blocks[number / BLOCK_SIZE][number % BLOCK_SIZE];
}

static struct callable *allocate(void)
{
	if (count == 1u << CALLABLES_BITS)
		return NULL;
	if (!blocks[count / BLOCK_SIZE])
		blocks[count / BLOCK_SIZE] = sys_map(BLOCK_SIZE * sizeof(struct callable));
	return blocks[count / BLOCK_SIZE] ? numbered(count++) : NULL;
}

struct callable *callables_add(const struct callable *callable)
{
	process_lock();

	struct callable *kept = allocate();

	if (kept) {
		*kept = *callable;
		kept->has_owner = strchr(kept->name, '.');
		kept->number = count - 1;
	}
	if (kept && kept->role != ROLE_NONE) {
		kept->earlier = kept->module->last_callable;
		kept->module->last_callable = kept;
	}
	if (kept && (!address_map_set(&callables_known, kept->address, (uintptr_t)kept) ||
		     (kept->role != ROLE_NONE && !functions_replace(kept->address, HANDLE_ASK))))
		kept = NULL;
	process_unlock();
	if (!kept)
		process_gap("out of memory; some C functions lack their Python names", 0);
	return kept;
}

void callables_settle(const struct callable *callable, handle_t handle)
{
	process_lock();
	functions_replace(callable->address, handle);
	process_unlock();
}

void callables_unsettle(void)
{
	process_lock();
	for (uint32_t i = 0; i < count; i++) {
		struct callable *callable = numbered(i);

		callable->handle = 0;
		if (recording.control->libcall && callable->role != ROLE_NONE &&
		    callables_find(callable->address) == callable)
			functions_replace(callable->address, HANDLE_ASK);
	}
	process_unlock();
}

const char *callables_join(const char *owner, const char *name)
{
	const char *joined = name_compose(owner ? owner : "", name, "");

	return joined ? joined : "";
}

static bool is_watched(enum role role)
{
	return role >= ROLE_READIES_TYPE;
}

/* Patches a callable. Returns its role, or ROLE_NONE if it was left alone. */
static enum role patch_one(struct callable *callable)
{
	struct module *module = callable->module;
	struct patch_set *set = &module->callables;
	uint64_t start = callable->address - module->object.dlpi_addr;
	const struct patch *patch = patch_find(&set->file, start);

	if (!patch || patch->start != start) {
		apply_refuse(module, "it has no unwind information", callable->name);
		return ROLE_NONE;
	}

	/* Skip exports such as PyType_GenericNew, which serve many types and have no one name. */
	if (libraries_is_interpreter(module) && (patch->flags & PATCH_EXPORTED) &&
	    !is_watched(callable->role))
		return ROLE_NONE;
	if (!patch->trampoline) {
		apply_refuse(module, set->file.text + patch->refusal, callable->name);
		return ROLE_NONE;
	}

	long result = apply_begin(module, set, start, start + patch->length);
	bool applied = result == 0 && apply_patch(module, set, patch);

	apply_end(module, start, start + patch->length);
	if (!applied) {
		libraries_report(result);
		return ROLE_NONE;
	}
	apply_log(module, log_text(""));
	callable->flags = patch->flags & (PATCH_INSTRUMENTED | PATCH_DIRECT);

	/* The patch records it from now, so drop the handles of the function's calls to hooks. */
	if ((callable->flags & PATCH_INSTRUMENTED) && !is_watched(callable->role))
		functions_forget_handles_in(callable->address, callable->address + patch->size);
	return callable->role;
}

struct callable *callables_hook(uintptr_t address, enum role role, const char *owner,
				const char *name)
{
	struct callable *known = callables_find(address);

	if (known || !address)
		return known;

	struct callable callable = {
		.address = address,
		.module = modules_find(address),
		.name = callables_join(owner, name),
		.role = (uint8_t)role,
	};

	process_lock_patches();

	bool ready = !runtime_contains(address) && libraries_prepare(callable.module);

	known = callables_find(address);
	if (!known) {
		callable.role = ready ? patch_one(&callable) : ROLE_NONE;
		known = callables_add(&callable);
	}
	process_unlock_patches();
	return known;
}

static void set_patched(const struct callable *callable, bool patched, bool is_writable)
{
	struct module *module = callable->module;
	const struct patch_set *set = &module->callables;
	uint64_t start = callable->address - module->object.dlpi_addr;
	const struct patch *patch = patch_find(&set->file, start);

	/* A callable that is reached through a thunk has no patch. */
	if (!patch || patch->start != start)
		return;
	if (!patched && is_writable)
		apply_undo(module, set, patch);
	else if (patched && !(is_writable && apply_patch(module, set, patch)))
		libraries_report(0);
}

void callables_set_patched(struct module *module, bool patched)
{
	process_lock_patches();
	if (module->end && module->callables.trampolines) {
		bool is_writable = apply_begin(module, &module->callables, 0, UINT64_MAX) == 0;

		for (const struct callable *each = module->last_callable; each;
		     each = each->earlier)
			set_patched(each, patched, is_writable);
		apply_end(module, 0, UINT64_MAX);
	}
	process_unlock_patches();
}

void builtins_set_patched(bool patched)
{
	for (struct module *module = modules_first(); module; module = module->next)
		callables_set_patched(module, patched);
}

bool builtins_cover(const struct module *module, uintptr_t address)
{
	/* An earlier recording may have left a thunk or a patch, whose calls are not wanted now. */
	if (!recording.control->libcall)
		return callables_find(address);

	const struct patch *patch =
		patch_find(&module->callables.file, address - module->object.dlpi_addr);
	const struct callable *callable =
		patch ? callables_find(module->object.dlpi_addr + patch->start) : NULL;

	return callable && callable->role != ROLE_NONE && !is_watched(callable->role) &&
	       (patch->flags & PATCH_INSTRUMENTED);
}

void builtins_forget_range(uintptr_t start, uintptr_t end)
{
	process_erase(&callables_known, start, end);
}
