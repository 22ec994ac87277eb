/*
 * Asks utils/patch/unwind.c and libdw about the start, the middle and the end of each piece of a
 * binary. Prints each disagreement, and then how many entries, other pieces and unwinders it has.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "arch/helper/decode.h"
#include "utils/patch/unwind.h"

struct facts {
	bool is_entry;
	bool is_unwinder;
};

static bool is_saved(Dwarf_Frame *frame, int number)
{
	Dwarf_Op *saved, storage[3];
	size_t count = 0;

	return dwarf_frame_register(frame, number, storage, &saved, &count) == 0 && count > 0;
}

static struct facts ask_libdw(Dwarf_CFI *table, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *cfa;
	size_t count = 0;
	bool is_signal;

	if (dwarf_cfi_addrframe(table, address, &frame) != 0)
		return (struct facts){ .is_unwinder = true };

	int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);

	return (struct facts){
		.is_entry = !is_signal && dwarf_frame_cfa(frame, &cfa, &count) == 0 && count == 1 &&
			    cfa->atom == DW_OP_bregx && cfa->number == ARCH_DWARF_STACK &&
			    cfa->number2 == ARCH_ENTRY_CFA &&
			    return_register == ARCH_ENTRY_RETURN &&
			    is_saved(frame, return_register) == ARCH_ENTRY_HAS_PUSHED,
		.is_unwinder = is_saved(frame, ARCH_DWARF_RESULT),
	};
}

int main(int argc, char **argv)
{
	AUTO(image_close) struct image image = { 0 };
	size_t entries = 0, unwinders = 0;

	if (argc != 2 || !image_open(&image, open(argv[1], O_RDONLY)))
		return 1;

	Dwarf_CFI *table = dwarf_getcfi_elf(image.elf);

	array_for_each(piece, &image.pieces) {
		bool is_entry = unwind_is_entry(&image, piece), is_unwinder = false;

		if (is_entry != ask_libdw(table, piece->start).is_entry)
			printf("entry at %" PRIx64 "\n", piece->start);
		for (uint64_t half = 0; half <= 2; half++) {
			uint64_t address = piece->start + (piece->size - 1) * half / 2;
			bool found = unwind_is_unwinder(&image, piece, address);

			if (found != ask_libdw(table, address).is_unwinder)
				printf("unwinder at %" PRIx64 "\n", address);
			is_unwinder |= found;
		}
		entries += is_entry;
		unwinders += is_unwinder;
	}
	printf("%zu %zu %zu\n", entries, image.pieces.count - entries, unwinders);
	dwarf_cfi_end(table);
	return 0;
}
