#include "libmcount/features/nvtx/injection.h"

#include <string.h>
#include <sys/param.h>

#include "libmcount/code/apply.h"
#include "libmcount/core/runtime.h"
#include "libmcount/features/nvtx/ranges.h"
#include "libmcount/os/lookup.h"
#include "libmcount/os/sys.h"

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

/* The start of nvtxGlobals_t, of which each copy has one among its binary's data. */
struct globals {
	uint32_t state;
	struct callbacks_table callbacks;
	size_t version_size; /* of this field and the next three */
	uint32_t version;
	uint32_t reserved;
	void *set_version;
	void *mark; /* the first of nvtx_functions */
};

#define HAS_CHOSEN 2 /* as `state` */

static char *(*real_getenv)(const char *name);

/* Whether a copy has chosen another tool, or none. It never chooses again. */
static bool has_missed;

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
	bool has_other = path != NULL;

	if (!runtime_has_stopped() && !recording.control->no_frameworks)
		runtime_call(choose_tool, &path);
	if (runtime.is_late && (has_other || !path))
		has_missed = true;
	return path;
}

/* This ends in a tail call, so that --libcall still sees the program as the caller. */
static char *on_getenv(const char *name)
{
	return strcmp(name, TOOL_VARIABLE) == 0 ? get_tool() : real_getenv(name);
}

static bool has_bound; /* under the lock of patches */

static void bind_getenv(const char *name, uintptr_t *place)
{
	if (strcmp(name, "getenv") == 0 && *place != (uintptr_t)on_getenv)
		has_bound |= apply_pointer_anywhere(place, (uintptr_t)on_getenv);
}

static bool has_chosen_otherwise(const struct globals *globals)
{
	return globals->state == HAS_CHOSEN &&
	       globals->callbacks.size == sizeof(struct callbacks_table) &&
	       globals->version_size ==
		       offsetof(struct globals, mark) - offsetof(struct globals, version_size) &&
	       globals->version == 3 && !globals->reserved &&
	       globals->mark != nvtx_functions[0].function;
}

/* The globals have no symbol in a stripped binary, so they are found by their constant fields. */
static bool was_used_without_us(const struct link_map *object)
{
	struct dl_phdr_info holder;
	const ElfW(Phdr) * segment;

	if (!lookup_holder((uintptr_t)object->l_ld, &holder))
		return false;
	for (segment = holder.dlpi_phdr; segment < holder.dlpi_phdr + holder.dlpi_phnum;
	     segment++) {
		uintptr_t start = holder.dlpi_addr + segment->p_vaddr;
		uintptr_t end = start + segment->p_filesz;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		for (uintptr_t at = roundup(start, sizeof(void *)), page = 0;
		     at + sizeof(struct globals) <= end; at += sizeof(void *)) {
			uintptr_t last = at + offsetof(struct globals, mark);

			/* A program may put guard pages among its data. */
			if (last / ARCH_MIN_PAGE_SIZE != page &&
			    !(sys_is_readable((void *)at) && sys_is_readable((void *)last))) {
				at = roundup(at + 1, ARCH_MIN_PAGE_SIZE) - sizeof(void *);
				continue;
			}
			page = last / ARCH_MIN_PAGE_SIZE;
			if (has_chosen_otherwise((const struct globals *)at))
				return true;
		}
	}
	return false;
}

void nvtx_meet(const struct link_map *object, bool is_starting)
{
	if (!lookup_imports(object, "dlopen") || !lookup_imports(object, "dlsym"))
		return;

	/* Our own import may lead to the executable's PLT, and so back to us. */
	if (!real_getenv)
		real_getenv = lookup_anywhere("getenv");
	process_lock_patches();
	has_bound = false;
	lookup_each_binding(object, bind_getenv);

	bool is_new = has_bound;

	process_unlock_patches();
	if (is_new && runtime.is_late && !is_starting && !has_missed)
		has_missed = was_used_without_us(object);
}

void nvtx_note_missed(void)
{
	if (has_missed && !recording.control->no_frameworks)
		process_gap("a binary used NVTX before the recording, so its ranges are left out; "
			    "start the program under xtrace record, or give --no-frameworks",
			    0);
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
