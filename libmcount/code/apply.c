#include "libmcount/code/apply.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "arch/common/code.h"
#include "libmcount/code/quiet.h"
#include "libmcount/code/veneers.h"
#include "libmcount/os/lookup.h"
#include "utils/format/checksum.h"

/* How many places are tried for the trampolines, on each side of a module. */
#define SEARCH_STEPS 512

#define PAGE_OF(address) ((uintptr_t)(address) & -arch_page_size())

/* Whether apply_patch() has left a function alone for want of room near it. */
static bool is_any_out_of_reach;

/* All of an area must be within `reach` of all the addresses from `start` to `end`. */
struct vicinity {
	uintptr_t start, end, reach;
};

/* Returns the area, 0 if it came out too far away, or -errno if there is no memory anywhere. */
static long map_if_near(struct vicinity near, uintptr_t wish, size_t size)
{
	long area = sys(mmap, PAGE_OF(wish), size, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t start = (uintptr_t)area, end = start + size;

	if (area < 0 || MAX(end, near.end) - MIN(start, near.start) <= near.reach)
		return area;
	sys(munmap, area, size);
	return 0;
}

/* Tries below the module, then from far above, since the heap grows just above an executable. */
static char *map_near(const struct module *module, struct vicinity near, size_t size)
{
	uintptr_t step = (near.reach + 1) / SEARCH_STEPS;
	long area = 0;

	if (near.end - near.start + size > near.reach)
		return NULL;
	for (uintptr_t gap = size + arch_page_size();
	     !area && gap < near.reach && gap < module->start; gap += step)
		area = map_if_near(near, module->start - gap, size);
	for (uintptr_t gap = near.reach - size; !area && gap > step; gap -= step)
		area = map_if_near(near, near.start + gap, size);
	return area > 0 ? (char *)area : NULL;
}

/* If it can be, where every patch reaches without a veneer. */
static char *map_trampolines(const struct module *module, const struct patch_file *file)
{
	size_t size = file->header->code_size;
	char *area = NULL;

	if (ARCH_BRANCH_REACH < ARCH_DATA_REACH && file->header->count) {
		uintptr_t first = module->object.dlpi_addr + file->patches[0].start;
		uintptr_t last =
			module->object.dlpi_addr + file->patches[file->header->count - 1].start;

		area = map_near(
			module,
			(struct vicinity){ first, last + ARCH_PATCH_SPAN, ARCH_BRANCH_REACH },
			size);
	}

	struct vicinity whole = { module->start, module->end, ARCH_DATA_REACH };

	return area ? area : map_near(module, whole, size);
}

static long place_trampolines(const struct module *module, struct patch_set *set)
{
	const struct patch_header *header = set->file.header;
	int protection = arch_code_protection(&module->object);
	char *area = map_trampolines(module, &set->file);

	if (!area)
		return -ENOMEM;
	memcpy(area, set->file.code, header->code_size);
	*(void (**)(void))area = arch_patched_entry;
	for (size_t i = 0; i < header->fixup_count; i++)
		arch_fix_up(area, set->file.fixups[i], module->object.dlpi_addr, protection);
	arch_flush_code(area, header->code_size);

	long result = sys(mprotect, area, header->code_size, PROT_READ | PROT_EXEC);

	if (result == 0)
		set->trampolines = area;
	else
		sys(munmap, area, header->code_size);
	return result;
}

/* The code stays executable throughout, because it may be libc, or one of our own callers. */
static long protect_code(const struct module *module, uint64_t start, uint64_t end, int extra)
{
	int protection = PROT_READ | PROT_EXEC | arch_code_protection(&module->object) | extra;
	long result = 0;

	for (size_t i = 0; result == 0 && i < module->object.dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->object.dlpi_phdr[i];
		uintptr_t from = module->object.dlpi_addr + MAX(start, segment->p_vaddr);
		uintptr_t to =
			module->object.dlpi_addr + MIN(end, segment->p_vaddr + segment->p_memsz);

		if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_X | PF_W)) == PF_X &&
		    from < to)
			result = sys(mprotect, PAGE_OF(from), to - PAGE_OF(from), protection);
	}
	return result;
}

long apply_begin(const struct module *module, struct patch_set *set, uint64_t start, uint64_t end)
{
	/* A displaced call becomes a push and a jump, whose return a shadow stack would reject. */
	if (arch_has_shadow_stack())
		return -ENOTSUP;

	long result = set->trampolines ? 0 : place_trampolines(module, set);

	return result < 0 ? result : protect_code(module, start, end, PROT_WRITE);
}

/* Interrupts the other cores, so that none runs instructions that it fetched before a change. */
static void synchronise_cores(void)
{
	if (sys(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE) == -EPERM &&
	    sys(membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE) == 0)
		sys(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
}

void apply_end(const struct module *module, uint64_t start, uint64_t end)
{
	protect_code(module, start, end, 0);
	if (ARCH_CODE_NEEDS_BARRIER)
		synchronise_cores();
	if (is_any_out_of_reach)
		process_lasting_gap("there is no free memory within a branch's reach of some "
				    "functions, so their calls are left out",
				    0, REPLAY_ALWAYS);
	is_any_out_of_reach = false;
}

static bool leads_into(const struct patch_set *set, const char *entry)
{
	return set->trampolines &&
	       (uintptr_t)arch_patch_target(entry) - (uintptr_t)set->trampolines <
		       set->file.header->code_size;
}

bool apply_patch(struct module *module, const struct patch_set *set, const struct patch *patch)
{
	char *entry = (char *)(module->object.dlpi_addr + patch->start);
	const ElfW(Phdr) *segment = lookup_segment(&module->object, (uintptr_t)entry);

	if (!segment || !(segment->p_flags & PF_X) ||
	    patch->start + patch->length > segment->p_vaddr + segment->p_memsz)
		return false;
	if (leads_into(&module->chosen, entry) || leads_into(&module->callables, entry))
		return true;
	if (memcmp(entry, patch->original, patch->length) != 0 ||
	    (ARCH_PATCH_MAY_SPLIT && set->quiet &&
	     !quiet_wait(set->quiet, (uintptr_t)entry, ARCH_PATCH_SIZE)))
		return false;

	const char *target = veneers_reach(module, entry, set->trampolines + patch->trampoline);

	if (target) {
		arch_write_patch(entry, target);
		module->patched++;
	}
	is_any_out_of_reach |= !target;
	return true;
}

bool apply_undo(struct module *module, const struct patch_set *set, const struct patch *patch)
{
	char *entry = (char *)(module->object.dlpi_addr + patch->start);

	if (!leads_into(set, entry))
		return false;
	arch_undo_patch(entry, patch->original);
	module->patched--;
	return true;
}

const struct patch *apply_chosen(const struct module *module, uintptr_t start)
{
	const struct patch *patch =
		module->chosen.trampolines
			? patch_find(&module->chosen.file, start - module->object.dlpi_addr)
			: NULL;

	return patch && patch->start == start - module->object.dlpi_addr ? patch : NULL;
}

/* Whether the address is under RELRO. The loader leaves a partly covered last page writable. */
static bool is_protected(const struct module *module, uintptr_t address)
{
	for (size_t i = 0; i < module->object.dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->object.dlpi_phdr[i];
		uintptr_t start = module->object.dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_GNU_RELRO && address >= PAGE_OF(start) &&
		    address < PAGE_OF(start + segment->p_memsz))
			return true;
	}
	return false;
}

bool apply_pointer(const struct module *module, uintptr_t *place, uintptr_t value)
{
	const ElfW(Phdr) *segment = lookup_segment(&module->object, (uintptr_t)place);
	bool protected = is_protected(module, (uintptr_t)place);

	if (!segment || !(segment->p_flags & PF_W) ||
	    (protected &&
	     sys(mprotect, PAGE_OF(place), arch_page_size(), PROT_READ | PROT_WRITE) < 0))
		return false;
	__atomic_store_n(place, value, __ATOMIC_RELEASE);
	if (protected)
		sys(mprotect, PAGE_OF(place), arch_page_size(), PROT_READ);
	return true;
}

bool apply_pointer_anywhere(uintptr_t *place, uintptr_t value)
{
	struct module holder = { 0 };

	return lookup_holder((uintptr_t)place, &holder.object) &&
	       apply_pointer(&holder, place, value);
}

static void log_patches(const struct module *module, size_t count, struct log_string refusals,
			enum replay replay)
{
	struct log_record record = { .type = LOG_PATCHES };

	record.numbers[PATCHES_MODULE] = module->number;
	record.numbers[PATCHES_APPLIED] = count;
	record.strings[PATCHES_REFUSALS] = refusals;
	process_log_for(&record, replay);
}

void apply_log_chosen(const struct module *module, struct log_string refusals)
{
	log_patches(module, module->patched, refusals, REPLAY_NEVER);
}

void apply_log(const struct module *module, struct log_string refusals)
{
	log_patches(module, module->patched - module->chosen.applied, refusals, REPLAY_ALWAYS);
	if (module->chosen.applied)
		apply_log_chosen(module, log_text(""));
}

void apply_refuse(const struct module *module, const char *reason, const char *name)
{
	/* Each in-process recording repeats all the records, so a repeat would cost for ever. */
	static struct address_map logged = ADDRESS_MAP_EMPTY;
	uint64_t key = checksum_bytes(checksum_bytes(module->number, reason, strlen(reason) + 1),
				      name, strlen(name));
	char *line;

	if (!address_map_get(&logged, key) && asprintf(&line, "%s\t%s\n", reason, name) >= 0) {
		apply_log(module, log_text(line));
		process_store(&logged, key, true);
		free(line);
	}
}
