#include "libmcount/cpython/embedded.h"

#include <string.h>
#include <sys/mman.h>

#include "libmcount/code/origin.h"
#include "libmcount/core/runtime.h"
#include "libmcount/os/lookup.h"

/* The start of an error message that every release has, and that an extension has no use for. */
#define TELLTALE "PYTHONHASHSEED must be"

static struct {
	const struct link_map *object;
	void *file;
	size_t file_size;
	const ElfW(Sym) * symbols;
	size_t count;
	const char *names;
	size_t names_size;
} table;

bool embedded_is_in(const struct link_map *object)
{
	/* Every interpreter imports these and few other binaries do, so few need a search. */
	static const char *const needs[] = { "sem_post", "nl_langinfo", "setvbuf" };
	struct dl_phdr_info holder;

	for (size_t i = 0; i < COUNT_OF(needs); i++)
		if (!lookup_imports(object, needs[i]))
			return false;
	if (runtime_contains((uintptr_t)object->l_ld) ||
	    !lookup_holder((uintptr_t)object->l_ld, &holder))
		return false;
	for (size_t i = 0; i < holder.dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &holder.dlpi_phdr[i];

		/* Older linkers put the constants with the code, in the first segment. */
		bool is_code_alone = (segment->p_flags & PF_X) && segment->p_offset;

		if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
		    !is_code_alone &&
		    memmem((void *)(holder.dlpi_addr + segment->p_vaddr), segment->p_filesz,
			   TELLTALE, strlen(TELLTALE)))
			return true;
	}
	return false;
}

/* NULL if the range is outside the file. The loader ignores sections, so they may be wrong. */
static const void *file_part(uint64_t offset, uint64_t size)
{
	return offset <= table.file_size && size <= table.file_size - offset
		       ? (const char *)table.file + offset
		       : NULL;
}

static void find_symbols(void)
{
	const ElfW(Ehdr) *header = file_part(0, sizeof(*header));
	const ElfW(Shdr) *sections =
		header ? file_part(header->e_shoff, header->e_shnum * sizeof(*sections)) : NULL;

	for (size_t i = 0; sections && i < header->e_shnum; i++) {
		if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= header->e_shnum)
			continue;

		const ElfW(Shdr) *names = &sections[sections[i].sh_link];

		table.symbols = file_part(sections[i].sh_offset, sections[i].sh_size);
		table.names = file_part(names->sh_offset, names->sh_size);
		table.names_size = names->sh_size;
		table.count =
			table.symbols && table.names ? sections[i].sh_size / sizeof(ElfW(Sym)) : 0;
	}
}

void embedded_close(void)
{
	if (table.file)
		sys(munmap, table.file, table.file_size);
	memset(&table, 0, sizeof(table));
}

bool embedded_open(const struct link_map *object)
{
	const struct module *module = modules_find((uintptr_t)object->l_ld);

	embedded_close();
	process_lock_patches();

	long fd = origin_open(module);

	process_unlock_patches();
	if (sys_map_whole(fd, PROT_READ, &table.file, &table.file_size) < 0) {
		table.file = NULL;
		return false;
	}
	table.object = object;
	find_symbols();
	if (embedded_find(object, "Py_GetVersion"))
		return true;
	embedded_close();
	return false;
}

/* Searches from the end, so that a global symbol wins over a local one of the same name. */
void *embedded_find(const struct link_map *object, const char *name)
{
	size_t size = strlen(name) + 1;

	for (size_t i = object == table.object ? table.count : 0; i--;) {
		const ElfW(Sym) *symbol = &table.symbols[i];

		if (symbol->st_shndx != SHN_UNDEF && symbol->st_name + size <= table.names_size &&
		    memcmp(table.names + symbol->st_name, name, size) == 0)
			return (void *)(object->l_addr + symbol->st_value);
	}
	return NULL;
}
