#include "utils/patch/preludes.h"

#include "arch/helper/decode.h"
#include "utils/format/search.h"

#define MAX_PRELUDE 1024

static void include_prelude(struct image *image, uint64_t start)
{
	struct image_piece *pieces = image->pieces.items;
	size_t next = search_first(i, 0, image->pieces.count, pieces[i].start >= start), available;

	if (next == image->pieces.count || !image_is_in_code(image, start) ||
	    (next && start - pieces[next - 1].start < pieces[next - 1].size))
		return;

	const uint8_t *code = image_at(image, start, &available);
	uint64_t size = pieces[next].start - start;

	if (size > MAX_PRELUDE || available < size + pieces[next].size)
		return;
	for (size_t at = arch_patch_span(code, size) - ARCH_PATCH_SIZE; at < size;) {
		struct arch_instruction instruction = arch_decode(code + at, size - at, start + at);

		if (instruction.flow != ARCH_PADDING)
			return;
		at += instruction.size;
	}
	pieces[next] = (struct image_piece){ start, size + pieces[next].size };
}

static void read_symbols(struct image *image, Elf_Data *symbols)
{
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			include_prelude(image, symbol.st_value);
}

/* The compiler's own list does not count, since it may point at no-ops before a function. */
static void read_pointers(struct image *image, Elf_Data *relocations, const GElf_Shdr *list)
{
	GElf_Rela relocation;

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
		if (GELF_R_TYPE(relocation.r_info) == ARCH_RELOCATION_RELATIVE &&
		    relocation.r_offset - list->sh_addr >= list->sh_size)
			include_prelude(image, (uint64_t)relocation.r_addend);
}

void preludes_include(struct image *image)
{
	GElf_Shdr list, header;

	image->has_preludes = section_named(image->elf, "__patchable_function_entries", &list);
	if (!image->has_preludes)
		return;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);) {
		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			read_symbols(image, elf_getdata(section, NULL));
		else if (header.sh_type == SHT_RELA)
			read_pointers(image, elf_getdata(section, NULL), &list);
	}
}

bool preludes_may_hold(const struct image *image, uint64_t address)
{
	if (!image->has_preludes)
		return false;

	size_t available;
	const uint8_t *code = image_at(image, address, &available);

	return code && arch_decode(code, available, address).flow == ARCH_PADDING;
}
