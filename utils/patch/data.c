#include "utils/patch/data.h"

#include <ctype.h>
#include <sys/param.h>

#include "arch/helper/decode.h"
#include "utils/base/radix.h"
#include "utils/format/search.h"

/* A word below this is a number, such as an offset, though it points into the ELF headers. */
#define HEADERS_END 256

#define MAX_NAME 512
#define MAX_CODE_SECTIONS 256

static uint64_t *word_at(const struct data *data, uint64_t place)
{
	array_for_each(block, &data->blocks)
		if (place % 8 == 0 && (place - block->start) / 8 < block->count)
			return &block->words[(place - block->start) / 8];
	return NULL;
}

uint64_t data_word(const struct data *data, uint64_t place)
{
	const uint64_t *word = word_at(data, place);

	return word ? *word : 0;
}

static void copy_segment(struct data *data, const GElf_Phdr *segment)
{
	uint64_t skipped = -segment->p_vaddr % 8;
	size_t count = segment->p_filesz > skipped ? (segment->p_filesz - skipped) / 8 : 0;
	uint64_t *words = memory_zeroed(count, 8);

	if (count)
		memcpy(words, data->image->bytes + segment->p_offset + skipped, count * 8);
	*array_add(&data->blocks) = (struct data_block){ segment->p_vaddr + skipped, count, words,
							 segment->p_flags & PF_W };
}

static void relocate(struct data *data, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *relocations = elf_getdata(section, NULL);
	Elf_Data *symbols = elf_getdata(elf_getscn(data->image->elf, header->sh_link), NULL);
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
		uint64_t *word = word_at(data, relocation.r_offset);
		uint64_t type = GELF_R_TYPE(relocation.r_info);

		if (!word)
			continue;
		if (type == ARCH_RELOCATION_RELATIVE)
			*word = (uint64_t)relocation.r_addend;
		else if (type == ARCH_RELOCATION_SYMBOL && symbols &&
			 gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) &&
			 symbol.st_shndx != SHN_UNDEF)
			*word = symbol.st_value + (uint64_t)relocation.r_addend;
		else
			*word = DATA_FOREIGN;
	}
}

/* Code is known by its sections, since older linkers put constants in the same segment. */
static void read_section(struct data *data, Elf_Scn *section, const GElf_Shdr *header)
{
	if (header->sh_type == SHT_RELA)
		relocate(data, section, header);
	else if ((header->sh_flags & SHF_EXECINSTR) && data->code.count < MAX_CODE_SECTIONS)
		*array_add(&data->code) = (struct image_piece){ header->sh_addr, header->sh_size };
}

static void find_pointers(struct data *data)
{
	uint64_t low = data->image->code_start, high = data->image->code_end;

	array_for_each(block, &data->blocks) {
		low = MIN(low, block->start);
		high = MAX(high, block->start + 8 * block->count);
	}
	array_for_each(block, &data->blocks)
		for (size_t i = 0; i < block->count; i++) {
			uint64_t word = block->words[i];

			if (word - low < high - low &&
			    (word_at(data, word) || image_piece_at(data->image, word)))
				*array_add(&data->pointers) =
					(struct data_pointer){ word, block->start + 8 * i };
		}
	radix_sort(&data->pointers);
}

void data_read(struct data *data, const struct image *image)
{
	GElf_Shdr header;

	*data = (struct data){ .image = image };
	array_for_each(segment, &image->segments)
		if ((segment->p_flags & PF_W) || image->is_fixed)
			copy_segment(data, segment);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC))
			read_section(data, section, &header);
	find_pointers(data);
}

void data_free(struct data *data)
{
	array_for_each(block, &data->blocks)
		free(block->words);
	free(data->blocks.items);
	free(data->code.items);
	free(data->pointers.items);
}

const struct data_pointer *data_pointers_to(const struct data *data, uint64_t target, size_t *count)
{
	return search_key(&data->pointers, target, count);
}

bool data_is_code(const struct data *data, uint64_t address)
{
	array_for_each(section, &data->code)
		if (address - section->start < section->size)
			return true;
	return false;
}

const char *data_name(const struct data *data, uint64_t place)
{
	uint64_t address = data_word(data, place);
	size_t available, length = 0;
	const uint8_t *text =
		address >= HEADERS_END ? image_at(data->image, address, &available) : NULL;

	/* A table of functions can look like a PyMethodDef, and a prologue like a name: "UAWAV". */
	if (!text || data_is_code(data, address))
		return NULL;
	while (length < available && length < MAX_NAME &&
	       (isalnum(text[length]) || text[length] >= 0x80 || text[length] == '_' ||
		text[length] == '.'))
		length++;
	return length && !isdigit(text[0]) && length < available && !text[length]
		       ? (const char *)text
		       : NULL;
}
