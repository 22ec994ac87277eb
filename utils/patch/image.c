#include "utils/patch/image.h"

#include <dwarf.h>
#include <sys/param.h>

#include "arch/helper/decode.h"
#include "utils/format/search.h"

/*
 * Far above any linker's output. They keep the work on a broken file in proportion to its size:
 * how many times its segments or its pieces may cover it, and the room between its parts of code.
 */
#define MAX_SEGMENTS 256
#define MAX_COVERAGE 8
#define MAX_CODE_GAPS (1u << 30)

const uint8_t *image_at(const struct image *image, uint64_t address, size_t *available)
{
	array_for_each(segment, &image->segments) {
		uint64_t inside = address - segment->p_vaddr;

		if (inside < segment->p_filesz) {
			*available = segment->p_filesz - inside;
			return image->bytes + segment->p_offset + inside;
		}
	}
	*available = 0;
	return NULL;
}

bool image_read_words(const struct image *image, uint64_t address, int32_t *words, size_t count)
{
	size_t available;
	const uint8_t *bytes = image_at(image, address, &available);

	if (!bytes || available < count * sizeof(*words))
		return false;
	memcpy(words, bytes, count * sizeof(*words));
	return true;
}

/* .eh_frame_hdr is the one list of functions that even a stripped binary has. */
static void read_pieces(struct image *image, uint64_t table)
{
	/* Version 1, and the encodings that every linker uses: a pointer, a count, then pairs. */
	const int32_t usual = 1 | (DW_EH_PE_pcrel | DW_EH_PE_sdata4) << 8 | DW_EH_PE_udata4 << 16 |
			      (DW_EH_PE_datarel | DW_EH_PE_sdata4) << 24;
	int32_t header[3], pair[2], entry[4];

	if (!image_read_words(image, table, header, 3) || header[0] != usual)
		return;
	for (uint64_t i = 0;
	     i < (uint32_t)header[2] &&
	     image_read_words(image, table + sizeof(header) + i * sizeof(pair), pair, 2);
	     i++) {
		uint64_t start = table + (uint64_t)(int64_t)pair[0],
			 fde = table + (uint64_t)(int64_t)pair[1];
		size_t available;

		/* An FDE is a length, its CIE, its start and its size. */
		if (image_read_words(image, fde, entry, 4) &&
		    fde + 8 + (uint64_t)(int64_t)entry[2] == start && entry[3] > 0 &&
		    image_is_in_code(image, start) && image_at(image, start, &available) &&
		    available >= (size_t)entry[3] &&
		    (!image->pieces.count || start > array_last(&image->pieces)->start))
			*array_add(&image->pieces) =
				(struct image_piece){ start, (uint64_t)entry[3] };
	}
}

static bool is_in_proportion(const struct image *image)
{
	uint64_t loaded = 0, listed = 0;

	array_for_each(segment, &image->segments)
		loaded += segment->p_filesz;
	array_for_each(piece, &image->pieces)
		listed += piece->size;
	return MAX(loaded, listed) / MAX_COVERAGE <= image->size &&
	       image->code_end - image->code_start <= image->size + MAX_CODE_GAPS;
}

bool image_open(struct image *image, int fd)
{
	uint64_t table = 0;
	GElf_Ehdr header;
	GElf_Phdr segment;

	*image = (struct image){ .code_start = UINT64_MAX };
	elf_version(EV_CURRENT);
	image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	image->bytes = (const uint8_t *)elf_rawfile(image->elf, &image->size);
	if (!image->bytes || !gelf_getehdr(image->elf, &header) ||
	    header.e_machine != ARCH_ELF_MACHINE)
		return false;
	image->is_fixed = header.e_type == ET_EXEC;
	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
		if (segment.p_type == PT_GNU_EH_FRAME)
			table = segment.p_vaddr;
		if (segment.p_type != PT_LOAD || segment.p_offset > image->size ||
		    segment.p_filesz > image->size - segment.p_offset)
			continue;
		if (segment.p_vaddr > INT64_MAX || image->segments.count == MAX_SEGMENTS)
			return false;
		*array_add(&image->segments) = segment;
		if (segment.p_flags & PF_X) {
			image->code_start = MIN(image->code_start, segment.p_vaddr);
			image->code_end = MAX(image->code_end, segment.p_vaddr + segment.p_filesz);
		}
	}
	if (table)
		read_pieces(image, table);
	image->unwind = dwarf_getcfi_elf(image->elf);
	return image->code_start < image->code_end && is_in_proportion(image);
}

void image_close(struct image *image)
{
	if (image->unwind)
		dwarf_cfi_end(image->unwind);
	elf_end(image->elf);
	free(image->segments.items);
	free(image->pieces.items);
}

const struct image_piece *image_piece_at(const struct image *image, uint64_t start)
{
	size_t found;

	return image_is_in_code(image, start) ? search_key(&image->pieces, start, &found) : NULL;
}

/* What the unwind table says of an address, malloc'd, or NULL. */
static Dwarf_Frame *frame_at(const struct image *image, uint64_t address)
{
	Dwarf_Frame *frame;

	if (!image->unwind || dwarf_cfi_addrframe(image->unwind, address, &frame) != 0)
		return NULL;
	return frame;
}

static bool is_saved(Dwarf_Frame *frame, int number)
{
	Dwarf_Op *saved, storage[3];
	size_t count = 0;

	return dwarf_frame_register(frame, number, storage, &saved, &count) == 0 && count > 0;
}

bool image_is_unwinder(const struct image *image, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = frame_at(image, address);

	return frame && is_saved(frame, ARCH_DWARF_RESULT);
}

bool image_is_entry(const struct image *image, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = frame_at(image, address);
	Dwarf_Op *cfa;
	size_t cfa_count = 0;
	bool is_signal;

	if (!frame)
		return false;

	int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);

	return !is_signal && dwarf_frame_cfa(frame, &cfa, &cfa_count) == 0 && cfa_count == 1 &&
	       cfa->atom == DW_OP_bregx && cfa->number == ARCH_DWARF_STACK &&
	       cfa->number2 == ARCH_ENTRY_CFA && is_saved(frame, return_register);
}

const char *image_soname(const struct image *image)
{
	GElf_Shdr header;
	Elf_Data *entries = elf_getdata(section_named(image->elf, ".dynamic", &header), NULL);
	GElf_Dyn entry;

	for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++)
		if (entry.d_tag == DT_SONAME)
			return elf_strptr(image->elf, header.sh_link, entry.d_un.d_val);
	return NULL;
}
