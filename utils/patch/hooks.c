#include "utils/patch/hooks.h"

static bool is_hook_name(const char *name)
{
	return name &&
	       (strcmp(name, "mcount") == 0 || strcmp(name, "_mcount") == 0 ||
		strcmp(name, "__fentry__") == 0 || strcmp(name, "__cyg_profile_func_enter") == 0);
}

static void read_relocations(struct hooks *hooks, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf *elf = hooks->image->elf;
	Elf_Scn *table = elf_getscn(elf, header->sh_link);
	Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
	GElf_Shdr table_header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!relocations || !symbols || !gelf_getshdr(table, &table_header))
		return;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
		if (GELF_R_SYM(relocation.r_info) &&
		    gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) &&
		    is_hook_name(elf_strptr(elf, table_header.sh_link, symbol.st_name)))
			*array_add(&hooks->slots) = relocation.r_offset;
}

void hooks_find(struct hooks *hooks, const struct image *image)
{
	GElf_Shdr header;

	*hooks = (struct hooks){ .image = image };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
			read_relocations(hooks, section, &header);
}

static uint64_t slot_behind(const struct hooks *hooks, uint64_t address)
{
	size_t available;
	const uint8_t *code = image_at(hooks->image, address, &available);

	return arch_linkage_slot(code, available, address);
}

bool hooks_is_hook(const struct hooks *hooks, struct arch_instruction call)
{
	uint64_t used = call.flow == ARCH_CALL ? slot_behind(hooks, call.target) : call.target;

	array_for_each(slot, &hooks->slots)
		if (*slot == used)
			return true;
	return false;
}
