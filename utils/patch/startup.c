#include "utils/patch/startup.h"

#include "arch/helper/decode.h"

/* The piece that an entry of a section of pointers leads to, or NULL. */
static const struct image_piece *listed(const struct image *image, const GElf_Shdr *list,
					uint64_t offset)
{
	size_t available;
	const uint8_t *bytes = image_at(image, list->sh_addr + offset, &available);
	uint64_t address = 0;

	if (available >= sizeof(address))
		memcpy(&address, bytes, sizeof(address));
	return image_piece_at(image, address);
}

static bool only_jumps_to(const struct image *image, const struct image_piece *piece,
			  uint64_t target)
{
	size_t available;
	const uint8_t *code = image_at(image, piece->start, &available);
	size_t at = arch_patch_span(code, piece->size) - ARCH_PATCH_SIZE;
	struct arch_instruction first = arch_decode(code + at, piece->size - at, piece->start + at);

	return first.flow == ARCH_JUMP && first.target == target;
}

/* The third is a destructor. The fourth is a constructor, and only jumps to the second. */
const struct image_piece *startup_find(const struct image *image)
{
	GElf_Shdr destructors;

	if (!section_named(image->elf, ".fini_array", &destructors))
		return NULL;
	for (uint64_t at = 0; at < destructors.sh_size && at < image->size; at += sizeof(at)) {
		const struct image_piece *third = listed(image, &destructors, at);

		if (third && third - image->pieces.items >= 2 &&
		    third != array_last(&image->pieces) &&
		    only_jumps_to(image, third + 1, third[-1].start))
			return third - 2;
	}
	return NULL;
}
