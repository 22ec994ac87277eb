/* Finding the sections of an ELF file. */
#pragma once

#include <gelf.h>

/* The section of that name, or NULL. */
Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *header);
