#include "utils/patch/unwind.h"

#include "arch/helper/decode.h"
#include "utils/format/eh_frame.h"

static struct eh_record record_at(const struct image *image, uint64_t address)
{
	struct eh_record record;

	record.bytes = image_at(image, address, &record.available);
	return record;
}

static bool find_rules(struct eh_rules *rules, const struct image *image,
		       const struct image_piece *piece, uint64_t pc)
{
	uint64_t address = image->fdes.items[piece - image->pieces.items];
	uint64_t link_address = address + offsetof(struct eh_description, link);
	int32_t words[2];

	if (!image_read_words(image, link_address, words, 2))
		return false;

	/* The record may start later than the piece; see preludes.h. */
	uint64_t start =
		address + offsetof(struct eh_description, start) + (uint64_t)(int64_t)words[1];

	return eh_find_rules(rules, record_at(image, link_address - (uint32_t)words[0]),
			     record_at(image, address), pc > start ? pc - start : 0);
}

bool unwind_is_entry(const struct image *image, const struct image_piece *piece)
{
	struct eh_rules rules;

	return find_rules(&rules, image, piece, piece->start) && !rules.is_signal &&
	       rules.has_plain_cfa && rules.cfa_register == ARCH_DWARF_STACK &&
	       rules.cfa_offset == ARCH_ENTRY_CFA && rules.return_register == ARCH_ENTRY_RETURN &&
	       eh_is_saved(&rules, ARCH_ENTRY_RETURN) == ARCH_ENTRY_HAS_PUSHED;
}

bool unwind_is_unwinder(const struct image *image, const struct image_piece *piece,
			uint64_t address)
{
	struct eh_rules rules;

	return !find_rules(&rules, image, piece, address) || eh_is_saved(&rules, ARCH_DWARF_RESULT);
}
