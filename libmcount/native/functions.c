#include "libmcount/native/functions.h"

#include "arch/sites.h"
#include "arch/stubs.h"
#include "arch/valgrind.h"
#include "libmcount/code/apply.h"
#include "libmcount/core/runtime.h"
#include "libmcount/native/native.h"
#include "libmcount/native/recent.h"
#include "libmcount/native/slots.h"
#include "libmcount/values/native.h"
#include "utils/format/checksum.h"

struct address_map functions_known = ADDRESS_MAP_EMPTY;

static struct address_map module_of_id = ADDRESS_MAP_EMPTY;
static struct address_map id_of_place = ADDRESS_MAP_EMPTY; /* as a function */
static struct address_map id_of_call = ADDRESS_MAP_EMPTY;

/*
 * By lasting_key(), the handles of functions that may have to be looked up again: after their
 * library is loaded anew, or in a later recording.
 */
static struct address_map lasting = ADDRESS_MAP_EMPTY;

struct request {
	struct thread *thread;
	uintptr_t pc;
	uintptr_t start;
	handle_t handle;
};

/* Racing threads may log a function twice, which readers merge. All get the first handle stored. */
static handle_t remember(uintptr_t address, handle_t handle)
{
	process_lock();

	handle_t earlier = address_map_get(&functions_known, address);
	bool stored = earlier || address_map_set(&functions_known, address, handle);

	process_unlock();
	if (!stored) {
		process_gap("out of memory; some native functions are left out", 0);
		return 0;
	}
	return earlier ? earlier : handle;
}

void functions_place(handle_t handle, const struct module *module)
{
	process_store(&module_of_id, event_operand(handle), module->start);
}

static uintptr_t lasting_key(const struct module *module, uintptr_t address, unsigned type)
{
	return checksum(1,
			(const uint64_t[]){ module->number, address - module->object.dlpi_addr,
					    type },
			3) |
	       1;
}

/* Decides on a function, after logging it if it is new. */
static handle_t log_function(struct thread *thread, struct module *module, uintptr_t address,
			     enum frame_type type, enum native_use use)
{
	struct log_record record = { .type = LOG_NATIVE };
	uintptr_t key = lasting_key(module, address, use << EVENT_KIND_BITS | type);
	handle_t handle = address_map_get(&lasting, key);

	record.numbers[NATIVE_MODULE] = module->number;
	record.numbers[NATIVE_ADDRESS] = address - module->object.dlpi_addr;
	record.numbers[NATIVE_USE] = use;
	modules_need_names(thread, module);
	if (type != FRAME_REGION)
		module->traced_in = recording.edition;
	if (!handle && !(handle = action_log_function(&record, type)))
		return 0;
	functions_place(handle, module);
	if (handle_is_current(handle))
		return handle;
	handle = action_decide(handle, modules_marks(module, address));
	if ((action_values(handle) & (SELECT_ARGUMENTS | SELECT_RESULT)) && type == FRAME_STUB)
		values_set_signature(handle, modules_signature(module, address));
	if (module->is_reloaded || recording.control->in_process)
		process_store(&lasting, key, handle);
	return handle;
}

uint32_t functions_id_at(struct thread *thread, uintptr_t address, enum native_use use)
{
	struct address_map *ids = use == NATIVE_AS_FUNCTION ? &id_of_place : &id_of_call;
	uint64_t id = address_map_get(ids, address);

	if (!id) {
		id = event_operand(
			log_function(thread, modules_find(address), address, FRAME_REGION, use));
		process_store(ids, address, id);
	}
	return (uint32_t)id;
}

static void log_exported_name(const struct module *module, const struct patch *patch)
{
	struct log_record record = { .type = LOG_LABEL };

	record.numbers[LABEL_MODULE] = module->number;
	record.numbers[LABEL_ADDRESS] = patch->start;
	record.numbers[LABEL_FIRM] = true;
	record.strings[LABEL_NAME] = log_text(module->chosen.file.text + patch->name);
	process_log_for(&record, REPLAY_IN_EDITION);
}

handle_t functions_log_patched(struct thread *thread, uintptr_t start)
{
	struct module *module = modules_find(start);
	const struct patch *patch = apply_chosen(module, start);
	bool is_new = !handle_is_current(
		address_map_get(&lasting, lasting_key(module, start, FRAME_STUB)));
	handle_t handle = log_function(thread, module, start, FRAME_STUB, NATIVE_AS_FUNCTION);

	if (is_new && patch && patch->name)
		log_exported_name(module, patch);
	return handle && patch && (patch->flags & PATCH_FROM_OUTSIDE) ? handle | HANDLE_FROM_OUTSIDE
								      : handle;
}

static handle_t add_profiled(struct thread *thread, uintptr_t pc)
{
	struct module *module = modules_find(pc);

	if (apply_chosen(module, pc))
		return functions_log_patched(thread, pc);
	if (native_actions.covers(module, pc))
		return HANDLE_SILENT;

	handle_t handle = log_function(thread, module, pc, FRAME_STUB, NATIVE_AS_FUNCTION);

	return handle && arch_site_is_unusual(pc, modules_code_start(module, pc))
		       ? handle | HANDLE_UNUSUAL
		       : handle;
}

static handle_t add_instrumented(struct thread *thread, uintptr_t pc, uintptr_t start)
{
	handle_t handle = address_map_get(&functions_known, functions_key(start));

	if (!handle) {
		struct module *module = modules_find(start);

		handle = native_actions.covers(module, functions_key(start))
				 ? HANDLE_SILENT
				 : log_function(thread, module, start, FRAME_CYG,
						NATIVE_AS_FUNCTION);
		handle = handle ? remember(functions_key(start), handle) : 0;
	}
	if (handle &&
	    !arch_site_opens_function(pc, start, modules_code_start(modules_find(pc), pc)))
		handle |= FRAME_INLINED;
	return handle && arch_is_under_valgrind() ? handle | HANDLE_VALGRIND : handle;
}

static void add(void *argument)
{
	struct request *request = argument;
	handle_t handle = request->start
				  ? add_instrumented(request->thread, request->pc, request->start)
				  : add_profiled(request->thread, request->pc);

	request->handle = handle ? remember(request->pc, handle) : 0;
}

handle_t functions_add(struct thread *thread, uintptr_t pc, uintptr_t start)
{
	struct request request = { thread, pc, start, 0 };

	if (!thread->stopped)
		runtime_call(add, &request);
	return request.handle;
}

uintptr_t functions_module_start(handle_t handle)
{
	return address_map_get(&module_of_id, event_operand(handle));
}

uintptr_t functions_caller(const struct thread *thread, const uintptr_t *slot)
{
	return arch_is_stub(*slot)
		       ? functions_module_start(thread_top(thread, thread_state(thread))->function)
		       : *slot;
}

bool functions_replace(uintptr_t address, handle_t handle)
{
	bool was_known = address_map_get(&functions_known, address);
	bool is_stored = address_map_set(&functions_known, address, handle);

	if (was_known)
		recent_forget(address, address + 1);
	return is_stored;
}

void functions_forget_handles_in(uintptr_t start, uintptr_t end)
{
	process_erase(&functions_known, start, end);
	recent_forget(start, end);
}

void functions_forget_handles(void)
{
	address_map_remove_range(&functions_known, 0, UINTPTR_MAX);
	recent_forget(0, UINTPTR_MAX);
}

void functions_forget_range(uintptr_t start, uintptr_t end)
{
	functions_forget_handles_in(start, end);
	process_erase(&id_of_place, start, end);
	process_erase(&id_of_call, start, end);
	if (ARCH_HAS_LINK_REGISTER)
		process_erase(&slots_known, start, end);
}

void native_forget_unloaded(void)
{
	if (functions_known.table->used || id_of_place.table->used || recording.patching ||
	    (ARCH_HAS_LINK_REGISTER && slots_known.table->used))
		modules_hold(NULL, NULL);
}
