/* Finding the sections of an ELF file, and its build id. */
#pragma once

#include <gelf.h>

/* The section of that name, or NULL. */
Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *header);

/* The build id in hexadecimal, malloc'd, or NULL if there is none. */
char *section_build_id(Elf *elf);
