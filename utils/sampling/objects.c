#include "utils/sampling/objects.h"

#include <dwarf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/prefix.h"
#include "utils/format/search.h"
#include "utils/symbols/demangle.h"

#define VDSO "[vdso]"
#define RUNTIME_NAME "libmcount.so"
#define MAX_SEGMENTS 64
#define ENTRY_SIZE 64
#define LARGE_SIZE ((uint64_t)32 << 20)
#define MAX_UNWIND_INDEX ((uint64_t)256 << 20)

/* By the start of a symbol, so that a function's cold part counts too. */
static const struct {
	const char *prefix;
	enum code_role in;
	enum code_role role;
} special_functions[] = {
	{ "_PyEval_EvalFrameDefault", CODE_INTERPRETER, CODE_EVALUATOR },
	{ "PyEval_EvalFrameEx", CODE_INTERPRETER, CODE_EVALUATOR },
	{ "_TAIL_CALL_", CODE_INTERPRETER, CODE_EVALUATOR },
	{ "Rf_eval", CODE_INTERPRETER, CODE_EVALUATOR },
	{ "arch_call_preserving", CODE_RUNTIME, CODE_SLOW_PATH },
	{ "runtime_call", CODE_RUNTIME, CODE_SLOW_PATH },
};

static enum code_role role_of(enum code_role usual, const char *symbol)
{
	for (size_t i = 0; i < COUNT_OF(special_functions); i++)
		if (special_functions[i].in == usual && *symbol == *special_functions[i].prefix &&
		    text_starts_with(symbol, special_functions[i].prefix))
			return special_functions[i].role;
	return usual;
}

static void clear_object(struct object *object)
{
	array_for_each(place, &object->places)
		free(place->rules);
	if (object->binary)
		binary_close(object->binary);
	else
		file_close_at(&object->fd);
	map_free(&object->places);
	map_free(&object->names);
	free(object->segments.items);
	free(object->unwind_index.items);
}

void objects_free(struct objects *objects)
{
	array_for_each(object, &objects->all) {
		clear_object(*object);
		free(*object);
	}
	array_for_each(name, &objects->names)
		free(*name);
	map_free(&objects->all);
	map_free(&objects->names);
	intern_free(&objects->strings);
}

const struct code_name *objects_name(struct objects *objects, struct code_name name)
{
	const char *key[] = { intern_string(&objects->strings, name.name),
			      intern_string(&objects->strings, name.binary) };
	struct code_name **kept = map_at(&objects->names, key, sizeof(key));

	if (!*kept) {
		*kept = memory_zeroed(1, sizeof(**kept));
		**kept = (struct code_name){ key[0], key[1], name.naming };
	}
	return *kept;
}

/* Every process has the same one as the recorder. */
static int copy_vdso(size_t size)
{
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0 || file_write(fd, (const void *)getauxval(AT_SYSINFO_EHDR), size))
		return fd;
	close(fd);
	return -1;
}

/* Takes a malloc'd path. Returns -1 unless the file is the one that is mapped. */
static int open_if_same(char *path, const struct feed_mapping *mapping)
{
	int fd = file_open(path, O_RDONLY);
	struct stat status;

	free(path);
	if (fd < 0 || (fstat(fd, &status) == 0 && status.st_ino == mapping->inode))
		return fd;
	close(fd);
	return -1;
}

/* A layered file system may give a mapping the inode of the layer, so the last try is unchecked. */
static int open_file(uint32_t pid, const struct feed_mapping *mapping, const char *path)
{
	AUTO_FREE char *inside = memory_format("/proc/%u/root%s", pid, path);
	int fd = open_if_same(memory_string(inside), mapping);
	struct stat status;

	if (fd < 0)
		fd = open_if_same(memory_string(path), mapping);
	if (fd < 0)
		fd = open_if_same(memory_format("/proc/%u/exe", pid), mapping);
	if (fd < 0)
		fd = open_if_same(memory_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
						mapping->start, mapping->end),
				  mapping);
	if (fd < 0 && stat(inside, &status) == 0 && status.st_dev != mapping->device)
		fd = file_open(inside, O_RDONLY);
	return fd;
}

static void read_segments(struct object *object)
{
	Elf64_Ehdr header;

	if (!file_read_at(object->fd, &header, sizeof(header), 0) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MAX_SEGMENTS)
		return;
	object->entry = header.e_entry;
	if (file_read_at(object->fd, array_reserve(&object->segments, header.e_phnum + 1u),
			 header.e_phnum * sizeof(Elf64_Phdr), header.e_phoff))
		object->segments.count = header.e_phnum;
}

/* The kernel has names such as "//anon", "[heap]" and "/dev/zero (deleted)" for plain memory. */
static bool is_plain_memory(const char *path)
{
	return (*path != '/' && strcmp(path, VDSO) != 0) || text_starts_with(path, "//") ||
	       text_starts_with(path, "/dev/zero") || text_starts_with(path, "/anon_hugepage");
}

static const char *without_deleted(struct objects *objects, const char *path)
{
	const char *mark = strstr(path, " (deleted)");
	AUTO_FREE char *kept = memory_format("%.*s", mark ? (int)(mark - path) : INT_MAX, path);

	return intern_string(&objects->strings, kept);
}

/* A file that is written over keeps its inode. What was read from it then no longer holds. */
static void check_for_change(struct objects *objects, struct object *object)
{
	if (object->round == objects->round || !object->binary)
		return;
	object->round = objects->round;
	if (!binary_has_changed(object->binary))
		return;

	const struct object kept = { .path = object->path,
				     .fd = fcntl(object->fd, F_DUPFD_CLOEXEC, 0),
				     .is_runtime = object->is_runtime,
				     .round = object->round };

	clear_object(object);
	memcpy(object, &kept, sizeof(kept));
	read_segments(object);
}

struct object *objects_find(struct objects *objects, uint32_t pid,
			    const struct feed_mapping *mapping, const char *path)
{
	if (is_plain_memory(path))
		return NULL;

	const char *shown = without_deleted(objects, path);
	const uint64_t key[] = { (uintptr_t)shown, mapping->device, mapping->inode };
	struct object **known = map_at(&objects->all, key, sizeof(key));
	bool is_in_memory = text_starts_with(shown, "/memfd:");

	if (!*known) {
		*known = memory_zeroed(1, sizeof(**known));
		**known = (struct object){
			.path = shown,
			.fd = -1,
			.is_runtime = strcmp(path_base(shown), RUNTIME_NAME) == 0 ||
				      strcmp(shown, "/memfd:" RUNTIME_NAME) == 0,
		};
	}

	struct object *object = *known;

	check_for_change(objects, object);
	if (object->fd < 0 && objects->spare_descriptors) {
		object->fd = *path != '/' ? copy_vdso(mapping->end - mapping->start)
					  : open_file(pid, mapping, path);
		if (object->fd < 0 && object->is_runtime)
			object->fd = file_open(objects->runtime, O_RDONLY);
		objects->spare_descriptors -= object->fd >= 0;
		read_segments(object);
	}

	/* Some compilers map one file twice, to write code in one place and run it in the other. */
	return !object->segments.count && (is_in_memory || object->fd >= 0) ? NULL : object;
}

uint64_t object_bias(const struct object *object, const struct feed_mapping *mapping)
{
	uint64_t end = mapping->offset + (mapping->end - mapping->start);

	array_for_each(segment, &object->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    segment->p_offset < end &&
		    mapping->offset < segment->p_offset + segment->p_filesz)
			return mapping->start - mapping->offset -
			       (segment->p_vaddr - segment->p_offset);
	return mapping->start - mapping->offset;
}

uint64_t object_end(const struct object *object)
{
	uint64_t end = 0;

	array_for_each(segment, &object->segments)
		if (segment->p_type == PT_LOAD)
			end = MAX(end, segment->p_vaddr + segment->p_memsz);
	return end;
}

static const Elf64_Phdr *code_segment_at(const struct object *object, uint64_t address)
{
	array_for_each(segment, &object->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

bool object_read(const struct object *object, uint64_t address, void *data, size_t size)
{
	const Elf64_Phdr *segment = code_segment_at(object, address);

	return segment &&
	       file_read_at(object->fd, data, size, address - segment->p_vaddr + segment->p_offset);
}

static void read_object(struct object *object)
{
	size_t count = 0;
	bool is_program = false;

	array_for_each(segment, &object->segments) {
		is_program |= segment->p_type == PT_INTERP;
		if (segment->p_type != PT_GNU_EH_FRAME || segment->p_filesz > MAX_UNWIND_INDEX ||
		    !file_read_at(object->fd,
				  array_reserve(&object->unwind_index, segment->p_filesz + 1),
				  segment->p_filesz, segment->p_offset))
			continue;
		object->unwind_index.count = segment->p_filesz;
		object->unwind_index_address = segment->p_vaddr;
	}
	object->binary = object_end(object) >= LARGE_SIZE ? binary_map(object->fd, object->path)
							  : binary_open(object->fd, object->path);
	if (!object->binary)
		object->fd = -1;

	const struct binary_function *functions =
		object->binary ? binary_functions(object->binary, &count) : NULL;

	for (size_t i = 0; i < count && !object->is_runtime; i++)
		object->is_interpreter |=
			(is_program || functions[i].is_exported) &&
			role_of(CODE_INTERPRETER, functions[i].symbol) == CODE_EVALUATOR;
}

/* The start of the last function at or before the address that has unwind rules, or 0. */
static uint64_t find_start(const struct object *object, uint64_t address)
{
	const struct {
		uint8_t version, frames_encoding, count_encoding, entry_encoding;
		int32_t frames;
		uint32_t count;
		struct {
			int32_t start, rules;
		} entries[];
	} *index = (const void *)object->unwind_index.items;
	size_t size = object->unwind_index.count;

	if (size < sizeof(*index) || index->count_encoding != DW_EH_PE_udata4 ||
	    index->entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    index->count > (size - sizeof(*index)) / sizeof(*index->entries))
		return 0;

	size_t next = search_first(i, 0, index->count,
				   index->entries[i].start >
					   (int64_t)(address - object->unwind_index_address));

	return next ? object->unwind_index_address + (uint64_t)index->entries[next - 1].start : 0;
}

/* Code that has neither a symbol nor unwind rules goes by its binary's name. */
static const struct code_name *name_function(struct objects *objects, struct object *object,
					     const struct binary_function *function, uint64_t start)
{
	const struct code_name **name = map_at(&object->names, &start, sizeof(start));

	if (*name)
		return *name;

	AUTO_FREE char *text = function ? demangle_name(function->symbol)
			       : start	? binary_name_by_address(object->path, start)
					: memory_string(path_base(object->path));

	return *name = objects_name(objects,
				    (struct code_name){ text, object->path,
							function ? STACK_NAMED_BY_SYMBOL
								 : STACK_NAMED_BY_ADDRESS });
}

/* The rules say that there is no caller. The loader's first instructions have no rules. */
static bool is_root(const struct object *object, uint64_t address, Dwarf_Frame *rules)
{
	Dwarf_Op room[3], *operations;
	size_t count;

	if (!rules)
		return object->entry && address - object->entry < ENTRY_SIZE;
	return dwarf_frame_register(rules, dwarf_frame_info(rules, NULL, NULL, NULL), room,
				    &operations, &count) == 0 &&
	       !count && operations;
}

static struct place describe(struct objects *objects, struct object *object, uint64_t address)
{
	struct binary *binary = object->binary;
	const struct binary_function *function = binary_function_at(binary, address);
	enum code_role usual = object->is_runtime	? CODE_RUNTIME
			       : object->is_interpreter ? CODE_INTERPRETER
							: CODE_OTHER;
	struct place place = { .rules = binary_unwind_rules(binary, address),
			       .role = function ? role_of(usual, function->symbol) : usual };

	place.is_root = is_root(object, address, place.rules);
	place.name = name_function(objects, object, function,
				   function	 ? function->start
				   : place.rules ? find_start(object, address)
						 : 0);
	return place;
}

struct place object_place(struct objects *objects, struct object *object, uint64_t address)
{
	check_for_change(objects, object);

	const struct place *known = map_find(&object->places, &address, sizeof(address));

	if (known)
		return *known;
	if (object->is_runtime && object->segments.count && !code_segment_at(object, address))
		return (struct place){ .role = CODE_STUB };
	if (!object->binary && object->segments.count && object->fd >= 0)
		read_object(object);
	if (!object->binary)
		return (struct place){ .name = name_function(objects, object, NULL, 0),
				       .role = object->is_runtime ? CODE_RUNTIME : CODE_OTHER };

	struct place place = describe(objects, object, address);

	return *map_at(&object->places, &address, sizeof(address)) = place;
}
