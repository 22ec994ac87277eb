#include "utils/patch/startup.h"

#include "arch/helper/decode.h"

#define MAX_SIZE 128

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
const struct image_piece *startup_find(const struct image *image)
{
	GElf_Shdr destructors;

	if (!section_named(image->elf, ".fini_array", &destructors))
		return NULL;
	for (uint64_t at = 0; at < destructors.sh_size && at < image->size; at += sizeof(at)) {
		const struct image_piece *third = listed(image, &destructors, at);

		if (third && third - image->pieces.items >= 2 &&
		    third != array_last(&image->pieces) &&
		    only_jumps_to(image, third + 1, third[-1].start) &&
		    only_passes_on(image, third - 2) && only_passes_on(image, third - 1))
			return third - 2;
	}
	return NULL;
}
