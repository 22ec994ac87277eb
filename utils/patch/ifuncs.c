#include "utils/patch/ifuncs.h"

#include "arch/helper/sweep.h"
#include "utils/format/name.h"

/* A resolver only tests the CPU's features. */
#define MAX_RESOLVER_SIZE 4096

/* Every function whose address the resolver takes is one that it may choose. */
static void read_resolver(ifunc_forms *forms, const struct image *image, const GElf_Sym *symbol,
			  const char *name)
{
	const struct image_piece *piece = image_piece_at(image, symbol->st_value);

	if (!piece || piece->size > MAX_RESOLVER_SIZE)
		return;

	size_t available;
	const uint8_t *code = image_at(image, piece->start, &available);
	struct arch_sweep sweep = { 0 };
	struct arch_instruction found[ARCH_SWEEP_BATCH];

	arch_sweep_begin(&sweep, code, piece->size, piece->size, piece->start);
	for (size_t count; (count = arch_sweep_next(&sweep, found));)
		for (size_t i = 0; i < count; i++)
			if (found[i].flow == ARCH_ADDRESS && image_piece_at(image, found[i].target))
				*array_add(forms) =
					(struct ifunc_form){ found[i].target, name,
							     GELF_ST_BIND(symbol->st_info) ==
								     STB_WEAK };
}

static int compare_forms(const void *left, const void *right)
{
	const struct ifunc_form *a = left, *b = right;

	if (a->start != b->start)
		return ORDER(a->start, b->start);
	if (a->is_weak != b->is_weak && a->name[0] != '_' && b->name[0] != '_')
		return ORDER(a->is_weak, b->is_weak);
	return name_compare_aliases(a->name, b->name);
}

void ifuncs_find(ifunc_forms *forms, const struct image *image)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *symbols = elf_getdata(section_named(image->elf, ".dynsym", &header), NULL);

	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = elf_strptr(image->elf, header.sh_link, symbol.st_name);

		if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC && name)
			read_resolver(forms, image, &symbol, name);
	}
	array_sort(forms, compare_forms);
}
