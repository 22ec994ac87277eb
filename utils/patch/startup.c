#include "utils/patch/startup.h"

#include <sys/param.h>

#include "arch/helper/decode.h"

#define MAX_SIZE 128

static bool only_jumps_to(const struct image *image, const struct image_piece *piece,
			  uint64_t target)
{
	size_t available;
	const uint8_t *code = image_at(image, piece->start, &available);
	size_t at = arch_patch_span(code, piece->size) - ARCH_PATCH_SIZE;
	struct arch_instruction first = arch_decode(code + at, piece->size - at, piece->start + at);

	return first.flow == ARCH_JUMP && first.target == target;
}

/* Whether it calls nothing, and may end in a jump through a pointer. */
static bool only_passes_on(const struct image *image, const struct image_piece *piece)
{
	size_t available;
	const uint8_t *code = image_at(image, piece->start, &available);
	unsigned flows = 0;

	for (size_t at = 0; piece->size <= MAX_SIZE && at < piece->size;) {
		struct arch_instruction instruction =
			arch_decode(code + at, piece->size - at, piece->start + at);

		flows |= 1u << instruction.flow;
		at += instruction.size;
	}
	return flows & 1u << ARCH_JUMP_INDIRECT &&
	       !(flows & (1u << ARCH_CALL | 1u << ARCH_CALL_INDIRECT));
}

/*
 * The first two lead to libitm, if it is loaded. The third is a destructor, and the fourth only
 * jumps to the second. A program's own functions may well be like those last two.
 */
static const struct image_piece *around(const struct image *image, uint64_t destructor)
{
	const struct image_piece *third = image_piece_at(image, destructor);

	if (third && third - image->pieces.items >= 2 && third != array_last(&image->pieces) &&
	    only_jumps_to(image, third + 1, third[-1].start) && only_passes_on(image, third - 2) &&
	    only_passes_on(image, third - 1))
		return third - 2;
	return NULL;
}

static const struct image_piece *find_by_relocations(const struct image *image,
						     const GElf_Shdr *destructors)
{
	GElf_Shdr header;
	Elf_Data *relocations = elf_getdata(section_named(image->elf, ".rela.dyn", &header), NULL);
	const struct image_piece *found = NULL;
	GElf_Rela relocation;

	for (int i = 0; !found && gelf_getrela(relocations, i, &relocation); i++)
		if (relocation.r_offset - destructors->sh_addr < destructors->sh_size)
			found = around(image, (uint64_t)relocation.r_addend);
	return found;
}

const struct image_piece *startup_find(const struct image *image)
{
	GElf_Shdr destructors;
	size_t available;

	if (!section_named(image->elf, ".fini_array", &destructors))
		return NULL;

	const uint8_t *list = image_at(image, destructors.sh_addr, &available);
	const struct image_piece *found = NULL;

	for (uint64_t at = 0, address;
	     !found && at + sizeof(address) <= MIN(destructors.sh_size, available);
	     at += sizeof(address)) {
		memcpy(&address, list + at, sizeof(address));

		/* Some linkers leave a pointer's value only in its relocation. */
		if (!address)
			return find_by_relocations(image, &destructors);
		found = around(image, address);
	}
	return found;
}
