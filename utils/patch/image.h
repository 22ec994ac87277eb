/* A binary's bytes by address, and the pieces of code that its unwind table lists. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "utils/base/array.h"
#include "utils/symbols/sections.h"

struct image_piece {
	uint64_t start;
	uint64_t size;
};

struct image {
	Elf *elf;
	const uint8_t *bytes;
	size_t size;
	bool is_fixed;		   /* in address, so its code and constants may hold pointers */
	ARRAY(GElf_Phdr) segments; /* the loaded ones */
	bool has_preludes;	   /* see preludes.h */
	uint64_t entry;		   /* of the program */
	uint64_t code_start;
	uint64_t code_end;
	ARRAY(struct image_piece) pieces; /* in address order */
	ARRAY(uint64_t) fdes;		  /* the address of each piece's entry in .eh_frame */

	/* For each stretch of 1 << `index_shift` bytes of code, how many pieces start before it. */
	uint32_t *index;
	unsigned index_shift;
};

/* False if it is no sound ELF file for this CPU. Either way, close it. `fd` stays open. */
bool image_open(struct image *image, int fd);
void image_close(struct image *image);

/* The bytes at an address, and how many follow in its segment. NULL if the file has none there. */
const uint8_t *image_at(const struct image *image, uint64_t address, size_t *available);

/* Copies `count` words from an address. False if the file does not have them all. */
bool image_read_words(const struct image *image, uint64_t address, int32_t *words, size_t count);

static inline bool image_is_in_code(const struct image *image, uint64_t address)
{
	return address >= image->code_start && address < image->code_end;
}

/* The last piece that starts at or before an address in the code, or NULL. */
const struct image_piece *image_piece_before(const struct image *image, uint64_t address);

/* The piece that starts at an address, or NULL. */
const struct image_piece *image_piece_at(const struct image *image, uint64_t start);

/* The name that a library has for itself, or NULL. */
const char *image_soname(const struct image *image);
