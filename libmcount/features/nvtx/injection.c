#include "libmcount/features/nvtx/injection.h"

#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/core/runtime.h"
#include "libmcount/features/nvtx/ranges.h"
#include "libmcount/os/lookup.h"

#define TOOL_VARIABLE "NVTX_INJECTION64_PATH"

#define CALLBACKS_TABLE 1

struct callbacks_table {
	size_t size;
	int (*get_slots)(int module, void ****slots, unsigned *count);
};

struct extension {
	uint16_t version;
	uint16_t size;
	uint16_t module;
	uint16_t compatibility; /* the high byte changes when the functions do */
	size_t segment_count;
	const struct {
		size_t id;
		size_t count;
		void **slots;
	} * segments;
};

static char *(*real_getenv)(const char *name);

static void choose_tool(void *argument)
{
	const char **path = argument;
	struct dl_phdr_info own;

	if (*path)
		process_gap(TOOL_VARIABLE " names another tool, so NVTX ranges are left out", 0);
	else if (lookup_holder((uintptr_t)choose_tool, &own))
		*path = own.dlpi_name; /* by which dlopen() finds us without opening a file */
}

__attribute__((noinline)) static char *get_tool(void)
{
	char *path = real_getenv(TOOL_VARIABLE);

	if (!runtime_has_stopped() && !recording.control->no_frameworks)
		runtime_call(choose_tool, &path);
	return path;
}

/* This ends in a tail call, so that --libcall still sees the program as the caller. */
static char *on_getenv(const char *name)
{
	return strcmp(name, TOOL_VARIABLE) == 0 ? get_tool() : real_getenv(name);
}

static void bind_getenv(const char *name, uintptr_t *place)
{
	if (strcmp(name, "getenv") == 0 && *place != (uintptr_t)on_getenv)
		apply_pointer_anywhere(place, (uintptr_t)on_getenv);
}

void nvtx_meet(const struct link_map *object, bool is_starting UNUSED)
{
	if (!lookup_imports(object, "dlopen") || !lookup_imports(object, "dlsym"))
		return;

	/* Our own import may lead to the executable's PLT, and so back to us. */
	if (!real_getenv)
		real_getenv = lookup_anywhere("getenv");
	process_lock_patches();
	lookup_each_binding(object, bind_getenv);
	process_unlock_patches();
}

/* NVTX calls these two, and takes 0 for a refusal. A slot that is left alone does nothing. */

EXPORT int InitializeInjectionNvtx2(const struct callbacks_table *(*get_table)(uint32_t id));
int InitializeInjectionNvtx2(const struct callbacks_table *(*get_table)(uint32_t id))
{
	const struct callbacks_table *table = get_table(CALLBACKS_TABLE);

	if (!table || table->size < sizeof(*table))
		return 0;
	for (const struct nvtx_function *row = nvtx_functions; row->function; row++) {
		void ***slots;
		unsigned count;

		if (row->module != NVTX_PAYLOADS && table->get_slots(row->module, &slots, &count) &&
		    row->slot < count && slots[row->slot])
			*slots[row->slot] = row->function;
	}
	return 1;
}

EXPORT int InitializeInjectionNvtxExtension(const struct extension *extension);
int InitializeInjectionNvtxExtension(const struct extension *extension)
{
	if (extension->module != NVTX_PAYLOADS || extension->compatibility >> 8 != 1 ||
	    !extension->segment_count)
		return 1;
	for (const struct nvtx_function *row = nvtx_functions; row->function; row++)
		if (row->module == NVTX_PAYLOADS && row->slot < extension->segments->count)
			extension->segments->slots[row->slot] = row->function;
	return 1;
}
