#include "utils/patch/ifuncs.h"

#include "arch/helper/decode.h"
#include "utils/format/name.h"

/* A resolver only tests the CPU's features. */
#define MAX_RESOLVER_SIZE 4096

/* Every function whose address the resolver takes is one that it may choose. */
static void read_resolver(ifunc_forms *forms, const struct image *image, const GElf_Sym *symbol,
			  const char *name)
{
	const struct image_piece *piece = image_piece_at(image, symbol->st_value);
	size_t available;
	const uint8_t *code = piece && piece->size <= MAX_RESOLVER_SIZE
				      ? image_at(image, piece->start, &available)
				      : NULL;

	for (uint64_t at = 0; code && at < piece->size;) {
		struct arch_instruction instruction =
			arch_decode(code + at, piece->size - at, piece->start + at);

		if (instruction.flow == ARCH_ADDRESS && image_piece_at(image, instruction.target))
			*array_add(forms) =
				(struct ifunc_form){ instruction.target, name,
						     GELF_ST_BIND(symbol->st_info) == STB_WEAK };
		at += instruction.size;
	}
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
