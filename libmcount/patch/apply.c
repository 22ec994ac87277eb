#include "libmcount/patch/apply.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "libmcount/lookup.h"

/* Every trampoline must be within a 32-bit displacement of all of the module. */
#define REACH ((uintptr_t)INT32_MAX)
#define SEARCH_STEP ((uintptr_t)4 << 20)

static const struct patch *patches_of(const struct patch_header *header)
{
	return (const struct patch *)(header + 1);
}

static const patch_fixup *fixups_of(const struct patch_header *header)
{
	return (const patch_fixup *)(patches_of(header) + header->count);
}

static const char *code_of(const struct patch_header *header)
{
	return (const char *)(fixups_of(header) + header->fixup_count);
}

const char *apply_refusals(const struct patch_header *header)
{
	return code_of(header) + header->code_size;
}

bool apply_is_whole(const struct patch_header *header, size_t size)
{
	return size >= sizeof(*header) &&
	       apply_refusals(header) + header->refusals_size == (const char *)header + size;
}

const struct patch *apply_find(const struct module *module, uintptr_t start)
{
	size_t low = 0, high = module->patches ? module->patches->count : 0;

	start -= module->object.dlpi_addr;
	while (low < high) {
		const struct patch *middle = &patches_of(module->patches)[low + (high - low) / 2];

		if (middle->start == start)
			return middle;
		if (middle->start < start)
			low += (high - low) / 2 + 1;
		else
			high = low + (high - low) / 2;
	}
	return NULL;
}

static char *map_if_near(const struct module *module, uintptr_t wish, size_t size)
{
	long area =
		sys(mmap, wish, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t start = (uintptr_t)area, end = start + size;

	if (area < 0)
		return NULL;
	if ((end > module->end ? end : module->end) -
		    (start < module->start ? start : module->start) <=
	    REACH)
		return (char *)area;
	sys(munmap, area, size);
	return NULL;
}

/* Below first, then from far above downwards: the heap grows from just above an executable. */
static char *map_near(const struct module *module, size_t size)
{
	char *area = NULL;

	for (uintptr_t gap = size + ARCH_PAGE_SIZE; !area && gap < REACH && gap < module->start;
	     gap += SEARCH_STEP)
		area = map_if_near(module, module->start - gap, size);
	for (uintptr_t gap = REACH - size; !area && gap > SEARCH_STEP; gap -= SEARCH_STEP)
		area = map_if_near(module, module->start + gap, size);
	return area;
}

static long place_trampolines(struct module *module)
{
	const struct patch_header *header = module->patches;
	char *area = module->trampolines = map_near(module, header->code_size);

	if (!area)
		return -ENOMEM;
	memcpy(area, code_of(header), header->code_size);
	*(void (**)(void))area = arch_patched_entry;
	for (size_t i = 0; i < header->fixup_count; i++) {
		char *field = area + fixups_of(header)[i];
		uint32_t displacement;

		memcpy(&displacement, field, sizeof(displacement));
		displacement += (uint32_t)(module->object.dlpi_addr - (uintptr_t)area);
		memcpy(field, &displacement, sizeof(displacement));
	}
	return sys(mprotect, area, header->code_size, PROT_READ | PROT_EXEC);
}

/* It stays executable throughout: it may be libc, or be running further down this stack. */
static long patch_segment(const struct module *module, const ElfW(Phdr) * segment, size_t *applied)
{
	uintptr_t base = module->object.dlpi_addr;
	uintptr_t start = (base + segment->p_vaddr) & -(uintptr_t)ARCH_PAGE_SIZE;
	size_t size = base + segment->p_vaddr + segment->p_memsz - start;
	long result = sys(mprotect, start, size, PROT_READ | PROT_WRITE | PROT_EXEC);

	for (size_t i = 0; result == 0 && i < module->patches->count; i++) {
		const struct patch *patch = &patches_of(module->patches)[i];
		char *entry = (char *)(base + patch->start);

		if (patch->start >= segment->p_vaddr &&
		    patch->start + patch->length <= segment->p_vaddr + segment->p_memsz &&
		    memcmp(entry, patch->original, patch->length) == 0) {
			arch_write_patch(entry, module->trampolines + patch->trampoline);
			++*applied;
		}
	}
	if (result == 0 && !(segment->p_flags & PF_W))
		sys(mprotect, start, size, PROT_READ | PROT_EXEC);
	return result;
}

long apply_patches(struct module *module, size_t *applied)
{
	if (!module->patches->count)
		return 0;

	long result = place_trampolines(module);

	for (size_t i = 0; result == 0 && i < module->object.dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->object.dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			result = patch_segment(module, segment, applied);
	}
	return result;
}
