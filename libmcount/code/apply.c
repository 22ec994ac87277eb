#include "libmcount/code/apply.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "arch/patch.h"
#include "libmcount/code/quiet.h"
#include "libmcount/os/lookup.h"
#include "utils/format/checksum.h"

/* Every trampoline must be within a 32-bit displacement of all of the module. */
#define REACH ((uintptr_t)INT32_MAX)
#define SEARCH_STEP ((uintptr_t)4 << 20)

#define PAGE_OF(address) ((uintptr_t)(address) & -arch_page_size())

/* Returns the area, 0 if it came out too far away, or -errno if there is no memory anywhere. */
static long map_if_near(const struct module *module, uintptr_t wish, size_t size)
{
	long area = sys(mmap, PAGE_OF(wish), size, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t start = (uintptr_t)area, end = start + size;

	if (area < 0 || MAX(end, module->end) - MIN(start, module->start) <= REACH)
		return area;
	sys(munmap, area, size);
	return 0;
}

/* Tries below the module, then from far above, since the heap grows just above an executable. */
static char *map_near(const struct module *module, size_t size)
{
	long area = 0;

	for (uintptr_t gap = size + arch_page_size(); !area && gap < REACH && gap < module->start;
	     gap += SEARCH_STEP)
		area = map_if_near(module, module->start - gap, size);
	for (uintptr_t gap = REACH - size; !area && gap > SEARCH_STEP; gap -= SEARCH_STEP)
		area = map_if_near(module, module->start + gap, size);
	return area > 0 ? (char *)area : NULL;
}

static long place_trampolines(const struct module *module, struct patch_set *set)
{
	const struct patch_header *header = set->file.header;
	char *area = map_near(module, header->code_size);

	if (!area)
		return -ENOMEM;
	memcpy(area, set->file.code, header->code_size);
	*(void (**)(void))area = arch_patched_entry;
	for (size_t i = 0; i < header->fixup_count; i++) {
		char *field = area + set->file.fixups[i];
		uint32_t displacement;

		memcpy(&displacement, field, sizeof(displacement));
		displacement += (uint32_t)(module->object.dlpi_addr - (uintptr_t)area);
		memcpy(field, &displacement, sizeof(displacement));
	}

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
	long result = 0;

	for (size_t i = 0; result == 0 && i < module->object.dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->object.dlpi_phdr[i];
		uintptr_t from = module->object.dlpi_addr + MAX(start, segment->p_vaddr);
		uintptr_t to =
			module->object.dlpi_addr + MIN(end, segment->p_vaddr + segment->p_memsz);

		if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_X | PF_W)) == PF_X &&
		    from < to)
			result = sys(mprotect, PAGE_OF(from), to - PAGE_OF(from),
				     PROT_READ | PROT_EXEC | extra);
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

void apply_end(const struct module *module, uint64_t start, uint64_t end)
{
	protect_code(module, start, end, 0);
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
	    (set->quiet && !quiet_wait(set->quiet, (uintptr_t)entry, ARCH_PATCH_SIZE)))
		return false;
	arch_write_patch(entry, set->trampolines + patch->trampoline);
	module->patched++;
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
