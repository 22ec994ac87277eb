#include "utils/symbols/binary.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <inttypes.h>
#include <unistd.h>

#include "utils/base/array.h"
#include "utils/base/file.h"
#include "utils/base/intern.h"
#include "utils/base/radix.h"
#include "utils/format/prefix.h"
#include "utils/format/search.h"
#include "utils/format/stamp.h"
#include "utils/symbols/call_line.h"
#include "utils/symbols/debug_file.h"
#include "utils/symbols/sections.h"
#include "utils/symbols/types.h"

#define MAX_SCOPE_DEPTH 64

/* One range of addresses of a compilation unit. */
struct unit_range {
	uint64_t start;
	uint64_t end;
	Dwarf_Die unit;
};

struct binary {
	int fd;
	uint64_t stamp; /* when it was opened */
	Elf *elf;
	struct debug_file debug;
	struct debug_file embedded;
	bool has_all_symbols;
	ARRAY(struct binary_function) functions;

	Dwarf_CFI *eh_frame;

	bool dwarf_tried;
	Dwarf *dwarf;
	ARRAY(struct unit_range) ranges;
	struct intern units_read; /* by offset */
	struct intern files;
	struct cython_sources cython;
};

static void read_symbols(struct binary *binary, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	binary->has_all_symbols |= header->sh_type == SHT_SYMTAB;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
		    !symbol.st_size || !name || !*name)
			continue;
		*array_add(&binary->functions) = (struct binary_function){
			.start = symbol.st_value,
			.end = symbol.st_value + symbol.st_size,
			.symbol = name,
			.is_exported = header->sh_type == SHT_DYNSYM,
			.is_embedded = elf == binary->embedded.elf,
			.rank = (header->sh_type == SHT_DYNSYM ? 0 : 100) +
				(GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 100 : 0) +
				(unsigned)strspn(name, "_"),
		};
	}
}

/* Of two symbols at one address. */
static bool is_better(const struct binary_function *a, const struct binary_function *b)
{
	return a->rank != b->rank ? a->rank < b->rank : strcmp(a->symbol, b->symbol) < 0;
}

static void read_tables(struct binary *binary, Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			read_symbols(binary, elf, section, &header);
}

static void read_functions(struct binary *binary)
{
	size_t kept = 0;

	read_tables(binary, binary->elf);
	read_tables(binary, binary->debug.elf);
	if (!binary->has_all_symbols)
		debug_file_open_embedded(&binary->embedded, binary->elf);
	read_tables(binary, binary->embedded.elf);
	radix_sort(&binary->functions);
	array_for_each(function, &binary->functions) {
		struct binary_function *last = kept ? &binary->functions.items[kept - 1] : NULL;

		if (last && function->start == last->start) {
			if (is_better(function, last))
				*last = *function;
		} else if (!last || function->start >= last->end) {
			binary->functions.items[kept++] = *function;
		}
	}
	binary->functions.count = kept;
}

static uint64_t stamp_now(const struct binary *binary)
{
	struct stat status;

	return fstat(binary->fd, &status) == 0 ? stamp_of(&status) : STAMP_UNKNOWN;
}

bool binary_has_changed(const struct binary *binary)
{
	return stamp_now(binary) != binary->stamp;
}

static struct binary *open_with(int fd, const char *path, Elf_Cmd access)
{
	struct binary *binary = memory_zeroed(1, sizeof(*binary));

	elf_version(EV_CURRENT);
	binary->fd = fd;
	binary->stamp = stamp_now(binary);

	if (binary->fd >= 0)
		binary->elf = elf_begin(binary->fd, access, NULL);
	if (!binary->elf || elf_kind(binary->elf) != ELF_K_ELF) {
		binary_close(binary);
		return NULL;
	}
	debug_file_open(&binary->debug, binary->elf, path);
	read_functions(binary);
	return binary;
}

/* Read, not mapped: the file may be overwritten while it is open. */
struct binary *binary_open(int fd, const char *path)
{
	return open_with(fd, path, ELF_C_READ);
}

struct binary *binary_map(int fd, const char *path)
{
	return open_with(fd, path, ELF_C_READ_MMAP_PRIVATE);
}

void binary_close(struct binary *binary)
{
	if (!binary)
		return;
	dwarf_cfi_end(binary->eh_frame);
	dwarf_end(binary->dwarf);
	debug_file_close(&binary->debug);
	debug_file_close(&binary->embedded);
	elf_end(binary->elf);
	if (binary->fd >= 0)
		close(binary->fd);
	intern_free(&binary->units_read);
	intern_free(&binary->files);
	cython_sources_free(&binary->cython);
	free(binary->ranges.items);
	free(binary->functions.items);
	free(binary);
}

bool binary_has_build_id(const struct binary *binary, const void *id, size_t size)
{
	const void *own;
	ssize_t own_size = dwelf_elf_gnu_build_id(binary->elf, &own);

	return own_size <= 0 ? size == 0 : (size_t)own_size == size && memcmp(own, id, size) == 0;
}

const struct binary_function *binary_functions(const struct binary *binary, size_t *count)
{
	*count = binary->functions.count;
	return binary->functions.items;
}

const struct binary_function *binary_function_at(const struct binary *binary, uint64_t address)
{
	return search_range(binary->functions.items, binary->functions.count, address);
}

char *binary_name_by_address(const char *path, uint64_t address)
{
	return memory_format("%s+0x%" PRIx64, path_base(path), address);
}

/* libdw 0.188 reads past the end of a section whose last string has no terminator. */
static bool has_whole_strings(Elf *elf)
{
	static const char *const names[] = { ".debug_str", ".debug_line_str" };
	GElf_Shdr header;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const Elf_Data *data = elf_getdata(section_named(elf, names[i], &header), NULL);

		if (data && data->d_buf && data->d_size && ((char *)data->d_buf)[data->d_size - 1])
			return false;
	}
	return true;
}

/* clang writes no .debug_aranges, so the units are indexed here. */
static void index_units(struct binary *binary)
{
	Dwarf_Addr base, start, end;
	Dwarf_Die unit;

	binary->dwarf_tried = true;

	/* A file that has been overwritten since holds the lines of other functions. */
	if (!binary->debug.elf && binary_has_changed(binary))
		return;
	binary->dwarf = dwarf_begin_elf(binary->debug.elf ? binary->debug.elf : binary->elf,
					DWARF_C_READ, NULL);
	if (binary->dwarf && !has_whole_strings(dwarf_getelf(binary->dwarf)))
		return;
	for (Dwarf_CU *at = NULL; binary->dwarf && dwarf_get_units(binary->dwarf, at, &at, NULL,
								   NULL, &unit, NULL) == 0;)
		for (ptrdiff_t i = 0; (i = dwarf_ranges(&unit, i, &base, &start, &end)) > 0;)
			if (start) /* code that the linker dropped is left at 0 */
				*array_add(&binary->ranges) =
					(struct unit_range){ start, end, unit };
	array_sort_by(&binary->ranges, start);
}

static const char *folder_of(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
}

static const char *absolute_file(struct binary *binary, Dwarf_Die *unit, const char *file)
{
	const char *folder = folder_of(unit);

	/* Where the unit's folder is relative, libdw has put it before the files that are in it. */
	bool is_whole = file[0] == '/' || !folder ||
			(text_starts_with(file, folder) && file[strlen(folder)] == '/');
	AUTO_FREE char *path =
		is_whole ? memory_string(file) : memory_format("%s/%s", folder, file);

	path_normalize(path);
	return intern_string(&binary->files, path);
}

static void note_declaration(struct binary *binary, Dwarf_Die *unit, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t i = 0; (i = dwarf_ranges(die, i, &base, &start, &end)) > 0;) {
		struct binary_function *function =
			search_range(binary->functions.items, binary->functions.count, start);
		const char *file = dwarf_decl_file(die);
		int line = 0;

		if (!function || function->start != start)
			continue;
		function->entry = dwarf_dieoffset(die);

		/* libdw before 0.189 has no answer for DWARF 5's file 0, the unit's own. */
		if (!file)
			file = dwarf_diename(unit);
		/* gcc gives a lambda's operator no line, but its code has one. */
		if (file && (dwarf_decl_line(die, &line) == 0 ||
			     dwarf_lineno(dwarf_getsrc_die(unit, start), &line) == 0)) {
			function->file = absolute_file(binary, unit, file);
			function->line = (unsigned)line;
		}
	}
}

/* dwarf_getfuncs would miss the methods of classes that are local to a function. */
static void read_scope(struct binary *binary, Dwarf_Die *unit, Dwarf_Die *scope, unsigned depth)
{
	Dwarf_Die die;

	if (depth > MAX_SCOPE_DEPTH)
		return;
	die_for_each(&die, scope) {
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			note_declaration(binary, unit, &die);
		read_scope(binary, unit, &die, depth + 1);
	}
}

void binary_find_source(struct binary *binary, const struct binary_function *function)
{
	if (!binary->dwarf_tried)
		index_units(binary);

	struct unit_range *range =
		search_range(binary->ranges.items, binary->ranges.count, function->start);

	if (!range)
		return;

	Dwarf_Off offset = dwarf_dieoffset(&range->unit);

	if (intern_add_new(&binary->units_read, &offset, sizeof(offset)))
		read_scope(binary, &range->unit, &range->unit, 0);
}

bool binary_find_entry(struct binary *binary, const struct binary_function *function,
		       Dwarf_Die *entry)
{
	binary_find_source(binary, function);
	return function->entry && dwarf_offdie(binary->dwarf, function->entry, entry);
}

enum which_line {
	LINE_INNERMOST,
	LINE_INLINING,
	LINE_OUTERMOST,
};

static struct source_line find_line(struct binary *binary, const struct binary_function *function,
				    uint64_t address, enum which_line which, bool *is_cython)
{
	Dwarf_Die entry;
	bool has_entry = binary_find_entry(binary, function, &entry);
	struct unit_range *range =
		search_range(binary->ranges.items, binary->ranges.count, address);
	struct call_lines lines =
		range ? call_lines_find(&range->unit, has_entry ? &entry : NULL, address)
		      : (struct call_lines){ 0 };
	struct source_line place = which == LINE_INLINING    ? lines.inlining
				   : which == LINE_OUTERMOST ? lines.outermost
							     : lines.innermost;
	struct stat status;

	*is_cython = false;
	if (!place.line)
		return (struct source_line){ "", 0 };
	if (lines.cython.line && which != LINE_INLINING && fstat(binary->fd, &status) == 0) {
		const char *folder = folder_of(&range->unit);

		lines.cython.file = absolute_file(binary, &range->unit, lines.cython.file);
		*is_cython = cython_source_find(&binary->cython, &lines.cython,
						folder ? folder : "/", status.st_mtime);
	}
	place.file = absolute_file(binary, &range->unit, place.file);
	return *is_cython ? lines.cython : place;
}

struct source_line binary_find_call(struct binary *binary, const struct binary_function *function,
				    uint64_t address, bool is_inlined, bool *is_cython)
{
	return find_line(binary, function, address, is_inlined ? LINE_INLINING : LINE_INNERMOST,
			 is_cython);
}

struct source_line binary_find_line(struct binary *binary, const struct binary_function *function,
				    uint64_t address)
{
	bool is_cython;

	return find_line(binary, function, address, LINE_OUTERMOST, &is_cython);
}

Dwarf_Frame *binary_unwind_rules(struct binary *binary, uint64_t address)
{
	Dwarf_Frame *rules;

	if (!binary->eh_frame)
		binary->eh_frame = dwarf_getcfi_elf(binary->elf);
	if (dwarf_cfi_addrframe(binary->eh_frame, address, &rules) == 0)
		return rules;
	if (!binary->dwarf_tried)
		index_units(binary);
	return dwarf_cfi_addrframe(dwarf_getcfi(binary->dwarf), address, &rules) == 0 ? rules
										      : NULL;
}
