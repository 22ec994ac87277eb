#include "libmcount/code/veneers.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "arch/common/code.h"
#include "libmcount/os/mappings.h"

#define MAX_ISLANDS 1024
#define MAX_ISLAND_SIZE ((uintptr_t)256 << 10)

/* Kernels keep the lowest addresses from programs. */
#define LOWEST_ADDRESS ((uintptr_t)64 << 10)

/* Another thread may take the room that has been found. */
#define TRIES 3

/* Where a search has failed, none is made for functions this close. */
#define HOPELESS_SPAN ((uintptr_t)1 << 20)

/* Some pages of one module's veneers. */
static struct island {
	const struct module *module; /* NULL in a free entry */
	uintptr_t start, next, end;
	bool is_lent; /* it lies between the module's segments, and is unmapped with them */
} islands[MAX_ISLANDS];

static size_t island_count;

/* By trampoline. Those that an earlier edition has left are never used once their module is gone.
 */
static struct address_map known = ADDRESS_MAP_EMPTY;

static uintptr_t hopeless;

static uintptr_t distance(uintptr_t a, uintptr_t b)
{
	return a > b ? a - b : b - a;
}

static bool reaches(uintptr_t entry, uintptr_t target)
{
	return distance(entry, target) <= ARCH_BRANCH_REACH - ARCH_PATCH_SPAN;
}

struct search {
	const struct module *module;
	uintptr_t entry;
	uintptr_t passed; /* the end of the last mapping */
	struct island best;
};

/* Keeps the end of some room that is nearer to the entry, if none has been as near. */
static void consider(struct search *search, uintptr_t start, uintptr_t end, bool is_lent)
{
	if (start >= end)
		return;

	uintptr_t size = MIN(end - start, MAX_ISLAND_SIZE);

	start = start < search->entry ? end - size : start;
	if (reaches(search->entry, start) &&
	    (!search->best.module ||
	     distance(search->entry, start) < distance(search->entry, search->best.start)))
		search->best =
			(struct island){ search->module, start, start, start + size, is_lent };
}

/* The loader keeps the room between a library's segments, as a closed mapping of its file. */
static bool is_between_segments(const struct module *module, const struct mapping *mapping)
{
	for (size_t i = 0; i < module->object.dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->object.dlpi_phdr[i];
		uintptr_t start = module->object.dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && start < mapping->end &&
		    start + segment->p_memsz > mapping->start)
			return false;
	}
	return mapping->is_closed && mapping->file.inode && mapping->start >= module->start &&
	       mapping->end <= module->end;
}

static bool visit(const struct mapping *mapping, void *context)
{
	struct search *search = context;

	consider(search, search->passed, mapping->start, false);
	if (is_between_segments(search->module, mapping))
		consider(search, mapping->start, mapping->end, true);
	search->passed = mapping->end;
	return mapping->end > search->entry + ARCH_BRANCH_REACH;
}

static bool map_island(struct island *island, const struct module *module, uintptr_t entry)
{
	struct search search = { .module = module, .entry = entry, .passed = LOWEST_ADDRESS };

	mappings_each(visit, &search);
	if (!search.best.module)
		return false;

	size_t size = search.best.end - search.best.start;
	long area = sys(mmap, search.best.start, size, PROT_READ | PROT_EXEC,
			MAP_PRIVATE | MAP_ANONYMOUS | (search.best.is_lent ? MAP_FIXED : 0), -1, 0);

	if ((uintptr_t)area == search.best.start)
		*island = search.best;
	else if (area >= 0)
		sys(munmap, area, size);
	return island->module;
}

/* One with room for a veneer that `entry` reaches, or NULL. */
static struct island *find_island(const struct module *module, uintptr_t entry)
{
	struct island *spare = island_count < MAX_ISLANDS ? &islands[island_count] : NULL;

	for (struct island *island = islands; island < islands + island_count; island++) {
		if (island->module == module && island->end - island->next >= ARCH_VENEER_SIZE &&
		    reaches(entry, island->next))
			return island;
		if (!island->module)
			spare = island;
	}
	if (!spare || (hopeless && distance(entry, hopeless) < HOPELESS_SPAN))
		return NULL;
	for (int tries = 0; tries < TRIES; tries++) {
		if (map_island(spare, module, entry)) {
			island_count = MAX(island_count, (size_t)(spare - islands) + 1);
			return spare;
		}
	}
	hopeless = entry;
	return NULL;
}

/* Other threads may be running the veneers beside it. */
static bool write_veneer(uintptr_t veneer, const char *trampoline)
{
	uintptr_t page = veneer & -arch_page_size();
	size_t size = veneer + ARCH_VENEER_SIZE - page;

	if (sys(mprotect, page, size, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
		return false;
	arch_write_veneer((char *)veneer, trampoline);
	sys(mprotect, page, size, PROT_READ | PROT_EXEC);
	return true;
}

const char *veneers_reach(const struct module *module, const char *entry, const char *trampoline)
{
	if (ARCH_BRANCH_REACH >= ARCH_DATA_REACH ||
	    reaches((uintptr_t)entry, (uintptr_t)trampoline))
		return trampoline;

	uintptr_t veneer = address_map_get(&known, (uintptr_t)trampoline);

	if (veneer)
		return (const char *)veneer;

	struct island *island = find_island(module, (uintptr_t)entry);

	if (!island || !write_veneer(island->next, trampoline))
		return NULL;
	veneer = island->next;
	island->next += ARCH_VENEER_SIZE;
	address_map_set(&known, (uintptr_t)trampoline, veneer);
	return (const char *)veneer;
}

static void forget_set(const struct patch_set *set)
{
	if (set->trampolines)
		address_map_remove_range(&known, (uintptr_t)set->trampolines,
					 (uintptr_t)set->trampolines + set->file.header->code_size);
}

void veneers_drop(const struct module *module)
{
	forget_set(&module->chosen);
	forget_set(&module->callables);
	for (struct island *island = islands; island < islands + island_count; island++) {
		if (island->module != module)
			continue;
		island->module = NULL;
		if (!island->is_lent)
			sys(munmap, island->start, island->end - island->start);
	}
	hopeless = 0;
}
