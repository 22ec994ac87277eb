#include "libmcount/os/lookup.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#include "libmcount/os/sys.h"
#include "utils/format/name.h"

#define VERSION_HIDDEN 0x8000

struct tables {
	const ElfW(Sym) * symbols;
	const char *names;
	const ElfW(Versym) * versions;
	const uint32_t *gnu_hash;
	const uint32_t *hash;
};

static const struct link_map *own_object(void)
{
	static const struct link_map *object;
	Dl_info unused;

	if (!object)
		dladdr1(&object, &unused, (void **)&object, RTLD_DL_LINKMAP);
	return object;
}

const struct link_map *lookup_first_object(void)
{
	const struct link_map *object = own_object();

	while (object && object->l_prev)
		object = object->l_prev;
	return object;
}

/* The value of an entry in the object's dynamic section, or 0. */
static uintptr_t dynamic_value(const struct link_map *object, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader relocates these entries in place, unless they are read-only (vDSO). */
static const void *table(const struct link_map *object, ElfW(Sxword) tag)
{
	uintptr_t address = dynamic_value(object, tag);

	return (void *)(address && address < object->l_addr ? address + object->l_addr : address);
}

/* Avoids strcmp, because sanitizers reach this through dlsym before their own strcmp works. */
static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
	const char *own = tables->names + tables->symbols[index].st_name;

	if (tables->symbols[index].st_shndx == SHN_UNDEF ||
	    (tables->versions && (tables->versions[index] & VERSION_HIDDEN)))
		return false;
	while (*own && *own == *name)
		own++, name++;
	return *own == *name;
}

static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name)
{
	const uint32_t *head = tables->gnu_hash;
	uint32_t bucket_count = head[0], first_hashed = head[1], hash = 5381;
	const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(head + 4) + head[2]);
	const uint32_t *chain = buckets + bucket_count;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i; i++) {
		uint32_t entry = chain[i - first_hashed];

		if ((entry | 1) == (hash | 1) && defines(tables, i, name))
			return i;
		if (entry & 1)
			break;
	}
	return 0;
}

/* Objects with only the old hash table are rare enough to search from end to end. */
static uint32_t find_by_scan(const struct tables *tables, const char *name)
{
	for (uint32_t i = 1; tables->hash && i < tables->hash[1]; i++)
		if (defines(tables, i, name))
			return i;
	return 0;
}

static bool find_tables(const struct link_map *object, struct tables *tables)
{
	*tables = (struct tables){
		.symbols = table(object, DT_SYMTAB),
		.names = table(object, DT_STRTAB),
		.versions = table(object, DT_VERSYM),
		.gnu_hash = table(object, DT_GNU_HASH),
	};
	if (!tables->gnu_hash)
		tables->hash = table(object, DT_HASH);
	return tables->symbols && tables->names && (tables->gnu_hash || tables->hash);
}

/* The symbol table does not record its length, but the last hash chain ends at its last symbol. */
static uint32_t symbol_count(const struct tables *tables)
{
	const uint32_t *head = tables->gnu_hash;

	if (!head)
		return tables->hash[1];

	const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(head + 4) + head[2]);
	uint32_t last = 0;

	for (uint32_t i = 0; i < head[0]; i++)
		last = buckets[i] > last ? buckets[i] : last;
	while (last && !(buckets[head[0] + last - head[1]] & 1))
		last++;
	return last ? last + 1 : head[1];
}

/* Undefined symbols come before the hashed ones, so the search can stop at the first of those. */
bool lookup_imports(const struct link_map *object, const char *prefix)
{
	struct tables tables;
	uint32_t count = !find_tables(object, &tables) ? 0
			 : tables.gnu_hash	       ? tables.gnu_hash[1]
						       : tables.hash[1];

	for (uint32_t i = 1; i < count; i++)
		if (tables.symbols[i].st_shndx == SHN_UNDEF &&
		    strncmp(tables.names + tables.symbols[i].st_name, prefix, strlen(prefix)) == 0)
			return true;
	return false;
}

static void visit_relocations(const struct link_map *object, bool imports_only,
			      void (*visit)(const char *name, uintptr_t *place))
{
	static const ElfW(Sxword)
		tags[][2] = { { DT_RELA, DT_RELASZ }, { DT_JMPREL, DT_PLTRELSZ } };
	struct tables tables;

	if (!find_tables(object, &tables))
		return;
	for (size_t i = 0; i < COUNT_OF(tags); i++) {
		const ElfW(Rela) *entries = table(object, tags[i][0]);
		size_t count = entries ? dynamic_value(object, tags[i][1]) / sizeof(*entries) : 0;

		for (size_t at = 0; at < count; at++) {
			const ElfW(Sym) *symbol = &tables.symbols[ELF64_R_SYM(entries[at].r_info)];

			if (symbol->st_name &&
			    (!imports_only || (symbol->st_shndx == SHN_UNDEF &&
					       arch_is_import(ELF64_R_TYPE(entries[at].r_info)))))
				visit(tables.names + symbol->st_name,
				      (uintptr_t *)(object->l_addr + entries[at].r_offset));
		}
	}
}

void lookup_each_binding(const struct link_map *object,
			 void (*visit)(const char *name, uintptr_t *place))
{
	visit_relocations(object, true, visit);
}

void lookup_each_reference(const struct link_map *object,
			   void (*visit)(const char *name, uintptr_t *place))
{
	visit_relocations(object, false, visit);
}

struct link_map lookup_link_map(const struct dl_phdr_info *object)
{
	struct link_map map = { .l_addr = object->dlpi_addr };

	for (size_t i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
			map.l_ld = (ElfW(Dyn) *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
	return map;
}

static const char *best_name(const struct link_map *object, int type, uintptr_t address)
{
	struct tables tables;
	uint32_t count = find_tables(object, &tables) ? symbol_count(&tables) : 0;
	const char *best = NULL;

	for (uint32_t i = 1; i < count; i++) {
		const ElfW(Sym) *symbol = &tables.symbols[i];
		const char *name = tables.names + symbol->st_name;
		uintptr_t value = object->l_addr + symbol->st_value;

		if (ELF64_ST_TYPE(symbol->st_info) == type && defines(&tables, i, name) &&
		    (type == STT_GNU_IFUNC ? arch_resolve_ifunc(value) : value) == address &&
		    (!best || name_compare_aliases(name, best) < 0))
			best = name;
	}
	return best;
}

const char *lookup_name(const struct dl_phdr_info *object, uintptr_t address)
{
	struct link_map map = lookup_link_map(object);
	const char *name = best_name(&map, STT_FUNC, address);

	return name ? name : best_name(&map, STT_GNU_IFUNC, address);
}

const char *lookup_soname(const struct link_map *object)
{
	const char *names = table(object, DT_STRTAB);
	size_t offset = dynamic_value(object, DT_SONAME);

	return names && offset ? names + offset : NULL;
}

static ElfW(Sym) * find_symbol(const struct link_map *object, const char *name)
{
	struct tables tables;

	if (!find_tables(object, &tables))
		return NULL;

	uint32_t index =
		tables.gnu_hash ? find_by_gnu_hash(&tables, name) : find_by_scan(&tables, name);

	return index ? (ElfW(Sym) *)&tables.symbols[index] : NULL;
}

void *lookup_in(const struct link_map *object, const char *name)
{
	const ElfW(Sym) *symbol = find_symbol(object, name);

	return symbol ? (void *)(object->l_addr + symbol->st_value) : NULL;
}

static void *lookup_from(const struct link_map *object, const char *name)
{
	void *address = NULL;

	for (; object && !address; object = object->l_next)
		address = lookup_in(object, name);
	return address;
}

void *lookup_anywhere(const char *name)
{
	return lookup_from(lookup_first_object(), name);
}

void *lookup_own(const char *name)
{
	return own_object() ? lookup_in(own_object(), name) : NULL;
}

bool lookup_is_late(void)
{
	for (const struct link_map *object = own_object(); object; object = object->l_prev)
		if (lookup_in(object, "gnu_get_libc_version"))
			return true;
	return false;
}

void *lookup_next(void **cache, const char *name)
{
	if (!*cache && own_object())
		*cache = lookup_from(
			lookup_is_late() ? lookup_first_object() : own_object()->l_next, name);
	return *cache;
}

/* The start of glibc's struct dl_find_object, with room for the rest. */
struct found_object {
	unsigned long long flags;
	const ElfW(Ehdr) * start;
	const void *end;
	const struct link_map *object;
	unsigned long long rest[16];
};

static int (*find_object)(uintptr_t address, struct found_object *result);

void lookup_setup(void)
{
	find_object = lookup_anywhere("_dl_find_object");
}

const ElfW(Phdr) * lookup_segment(const struct dl_phdr_info *object, uintptr_t address)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

struct search {
	uintptr_t address;
	struct dl_phdr_info *object;
};

static int take_if_holder(struct dl_phdr_info *object, size_t size UNUSED, void *argument)
{
	const struct search *search = argument;

	memcpy(search->object, object, offsetof(struct dl_phdr_info, dlpi_adds));
	return lookup_segment(object, search->address) != NULL;
}

/* Prefers _dl_find_object: a forked child may find the lock of dl_iterate_phdr held for good. */
bool lookup_holder(uintptr_t address, struct dl_phdr_info *object)
{
	struct found_object found;

	if (find_object && find_object(address, &found) != 0)
		return false;

	/* Tools such as patchelf may move the program headers out of the first page. */
	if (!find_object || memcmp(found.start->e_ident, ELFMAG, SELFMAG) != 0 ||
	    found.start->e_phoff + found.start->e_phnum * sizeof(ElfW(Phdr)) > ARCH_MIN_PAGE_SIZE)
		return dl_iterate_phdr(take_if_holder, &(struct search){ address, object });
	*object = (struct dl_phdr_info){
		.dlpi_addr = found.object->l_addr,
		.dlpi_name = found.object->l_name,
		.dlpi_phdr = (const void *)((const char *)found.start + found.start->e_phoff),
		.dlpi_phnum = found.start->e_phnum,
	};
	return true;
}

/* Gives symbols their segment's protection plus `extra`. After patchelf that may be writable. */
static bool protect_symbols(const ElfW(Sym) * first, uint32_t count, int extra)
{
	struct dl_phdr_info holder;
	const ElfW(Phdr) *segment = lookup_holder((uintptr_t)first, &holder)
					    ? lookup_segment(&holder, (uintptr_t)first)
					    : NULL;
	uintptr_t page = (uintptr_t)first & -arch_page_size();

	return segment && sys(mprotect, page, (uintptr_t)(first + count) - page,
			      extra | PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
				      (segment->p_flags & PF_W ? PROT_WRITE : 0)) == 0;
}

bool lookup_redirect(const struct link_map *object, const char *name, void *function)
{
	ElfW(Sym) *symbol = find_symbol(object, name);

	if (!symbol || !protect_symbols(symbol, 1, PROT_WRITE))
		return false;
	symbol->st_value = (uintptr_t)function - object->l_addr;
	protect_symbols(symbol, 1, 0);
	return true;
}

bool lookup_cover_next(void **cache, const char *name, void *wrapper)
{
	const struct link_map *object = lookup_first_object();
	void *real = lookup_next(cache, name);

	while (real && object && lookup_in(object, name) != real)
		object = object->l_next;
	return real && object && lookup_redirect(object, name, wrapper);
}

bool lookup_redirect_each(const struct link_map *object,
			  void *(*choose)(const char *name, uintptr_t address))
{
	struct tables tables;
	uint32_t count = find_tables(object, &tables) ? symbol_count(&tables) : 0;

	if (!count || !protect_symbols(tables.symbols, count, PROT_WRITE))
		return false;
	for (uint32_t i = 1; i < count; i++) {
		ElfW(Sym) *symbol = (ElfW(Sym) *)&tables.symbols[i];
		void *function = symbol->st_shndx == SHN_UNDEF
					 ? NULL
					 : choose(tables.names + symbol->st_name,
						  object->l_addr + symbol->st_value);

		if (function)
			symbol->st_value = (uintptr_t)function - object->l_addr;
	}
	protect_symbols(tables.symbols, count, 0);
	return true;
}
