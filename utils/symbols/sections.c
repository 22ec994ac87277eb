#include "utils/symbols/sections.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <string.h>

#include "utils/base/memory.h"

Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	for (Elf_Scn *section = NULL;
	     elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
		const char *own = gelf_getshdr(section, header)
					  ? elf_strptr(elf, names, header->sh_name)
					  : NULL;

		if (own && strcmp(own, name) == 0)
			return section;
	}
	return NULL;
}

char *section_build_id(Elf *elf)
{
	const uint8_t *id;
	ssize_t size = dwelf_elf_gnu_build_id(elf, (const void **)&id);
	char *digits = size > 0 ? memory_zeroed((size_t)size + 1, 2) : NULL;

	for (ssize_t i = 0; i < size; i++)
		snprintf(digits + 2 * i, 3, "%02x", id[i]);
	return digits;
}
