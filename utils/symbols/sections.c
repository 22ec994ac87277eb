#include "utils/symbols/sections.h"

#include <string.h>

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
