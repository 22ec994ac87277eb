#include "utils/patch/image.h"

#include <dwarf.h>
#include <sys/param.h>

#include "arch/helper/decode.h"
#include "utils/format/search.h"
#include "utils/patch/preludes.h"

/*
 * Far above any linker's output. They keep the work on a broken file in proportion to its size:
 * how many times its segments or its pieces may cover it, and the room between its parts of code.
 */
#define MAX_SEGMENTS 256
#define MAX_COVERAGE 8
#define MAX_CODE_GAPS (1u << 30)

#define STRETCHES_PER_PIECE 2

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
		    (!image->pieces.count || start > array_last(&image->pieces)->start)) {
			*array_add(&image->pieces) =
				(struct image_piece){ start, (uint64_t)entry[3] };
			*array_add(&image->fdes) = fde;
		}
	}
}

static void index_pieces(struct image *image)
{
	uint64_t span = image->code_end - image->code_start;

	while (span >> image->index_shift > STRETCHES_PER_PIECE * image->pieces.count)
		image->index_shift++;

	size_t count = (span >> image->index_shift) + 2;

	image->index = memory_zeroed(count, sizeof(*image->index));
	array_for_each(piece, &image->pieces)
		image->index[((piece->start - image->code_start) >> image->index_shift) + 1]++;
	for (size_t i = 1; i < count; i++)
		image->index[i] += image->index[i - 1];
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
	image->entry = header.e_entry;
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
	if (image->code_start >= image->code_end || !is_in_proportion(image))
		return false;
	preludes_include(image);
	index_pieces(image);
	return true;
}

void image_close(struct image *image)
{
	elf_end(image->elf);
	free(image->segments.items);
	free(image->pieces.items);
	free(image->fdes.items);
	free(image->index);
}

const struct image_piece *image_piece_before(const struct image *image, uint64_t address)
{
	if (!image_is_in_code(image, address))
		return NULL;

	const struct image_piece *pieces = image->pieces.items;
	const uint32_t *range = &image->index[(address - image->code_start) >> image->index_shift];
	size_t next = search_first(i, range[0], range[1], pieces[i].start > address);

	return next ? &pieces[next - 1] : NULL;
}

const struct image_piece *image_piece_at(const struct image *image, uint64_t start)
{
	const struct image_piece *piece = image_piece_before(image, start);

	return piece && piece->start == start ? piece : NULL;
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
