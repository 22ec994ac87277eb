#include "utils/record/subject.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/attach/machine.h"
#include "utils/base/file.h"
#include "utils/record/permission.h"

/* The process may be anybody's, so whatever is read from it has a bound. */
#define MAX_SEGMENTS 64
#define MAX_DYNAMIC 256
#define MAX_CHAIN 100000
#define MAX_STRINGS ((uint64_t)64 << 20)

bool subject_open(struct subject *subject, pid_t pid, struct error *error)
{
	AUTO_FREE char *path = memory_format("/proc/%d/mem", pid);

	*subject = (struct subject){ .pid = pid, .memory = open(path, O_RDWR | O_CLOEXEC) };
	if (subject->memory < 0)
		return permission_explain(pid, error);
	subject_refresh(subject);
	return true;
}

void subject_close(struct subject *subject)
{
	if (subject->pid && subject->memory >= 0)
		close(subject->memory);
	free(subject->text);
	free(subject->mappings.items);
	free(subject->objects.items);
	*subject = (struct subject){ 0 };
}

bool subject_read(const struct subject *subject, uint64_t address, void *data, size_t size)
{
	return pread(subject->memory, data, size, (off_t)address) == (ssize_t)size;
}

bool subject_write(const struct subject *subject, uint64_t address, const void *data, size_t size)
{
	return pwrite(subject->memory, data, size, (off_t)address) == (ssize_t)size;
}

/* Memory that is not mapped gives an error, and memory that has gone gives the end of the file. */
bool subject_is_there(const struct subject *subject)
{
	char byte;

	return pread(subject->memory, &byte, 1, 0) != 0;
}

static void read_mappings(struct subject *subject)
{
	AUTO_FREE char *path = memory_format("/proc/%d/maps", subject->pid);
	FILE *file = fopen(path, "re");
	size_t room = 0;

	subject->mappings.count = 0;
	if (!file)
		return;

	bool is_read = getdelim(&subject->text, &room, '\0', file) > 0;

	fclose(file);
	for (char *rest = is_read ? subject->text : NULL, *at; (at = strsep(&rest, "\n")) && *at;) {
		struct subject_mapping *mapping = array_add(&subject->mappings);

		mapping->start = strtoull(at, &at, 16);
		mapping->end = strtoull(at + 1, &at, 16);
		memcpy(mapping->rights, at + 1, 4);
		mapping->offset = strtoull(at + 5, &at, 16);
		mapping->inode = strtoull(strchr(at + 1, ' '), &at, 10);
		mapping->path = at + strspn(at, " ");
	}
}

/* glibc adds the bias to these entries where it can write to them, and other loaders never do. */
static void read_dynamic(const struct subject *subject, struct subject_object *object,
			 const ElfW(Phdr) * segment)
{
	ElfW(Dyn) entries[MAX_DYNAMIC];
	size_t count = MIN(segment->p_memsz / sizeof(*entries), MAX_DYNAMIC);
	uint64_t soname = 0;

	if (!subject_read(subject, object->bias + segment->p_vaddr, entries,
			 count * sizeof(*entries)))
		return;
	for (const ElfW(Dyn) *entry = entries; entry < entries + count && entry->d_tag; entry++) {
		uint64_t value = entry->d_un.d_val;
		uint64_t address = value < object->start ? value + object->bias : value;

		switch (entry->d_tag) {
		case DT_SYMTAB:
			object->symbols = address;
			break;
		case DT_STRTAB:
			object->strings = address;
			break;
		case DT_HASH:
			object->hash = address;
			break;
		case DT_GNU_HASH:
			object->gnu_hash = address;
			break;
		case DT_STRSZ:
			object->strings_size = value;
			break;
		case DT_SONAME:
			soname = value;
			break;
		default:
			break;
		}
	}
	if (soname)
		subject_read(subject, object->strings + soname, object->soname,
			    sizeof(object->soname) - 1);
}

/* False for a mapping that is no loaded binary's first. */
static bool read_object(const struct subject *subject, const struct subject_mapping *first,
			struct subject_object *object)
{
	ElfW(Ehdr) header;
	ElfW(Phdr) segments[MAX_SEGMENTS];
	const ElfW(Phdr) *dynamic = NULL;

	if (first->offset || !first->inode || first->rights[3] != 'p' ||
	    !subject_read(subject, first->start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != MACHINE_ELF ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MAX_SEGMENTS ||
	    !subject_read(subject, first->start + header.e_phoff, segments,
			 header.e_phnum * sizeof(*segments)))
		return false;
	*object = (struct subject_object){ .path = first->path, .start = first->start };
	for (const ElfW(Phdr) *segment = segments; segment < segments + header.e_phnum; segment++) {
		if (segment->p_type == PT_DYNAMIC)
			dynamic = segment;
		if (segment->p_type != PT_LOAD)
			continue;
		if (!object->end)
			object->bias = first->start - (segment->p_vaddr - segment->p_offset);
		object->end = object->bias + segment->p_vaddr + segment->p_memsz;
		if (segment->p_flags & PF_X)
			object->code_end = object->end;
	}

	const struct subject_mapping *code = subject_mapping_at(subject, object->code_end - 1);

	if (!code || code->rights[2] != 'x')
		return false;
	if (dynamic)
		read_dynamic(subject, object, dynamic);
	return true;
}

void subject_refresh(struct subject *subject)
{
	struct subject_object object;

	read_mappings(subject);
	subject->objects.count = 0;
	array_for_each(mapping, &subject->mappings)
		if (!subject_object_at(subject, mapping->start) &&
		    read_object(subject, mapping, &object))
			*array_add(&subject->objects) = object;
}

const struct subject_mapping *subject_mapping_at(const struct subject *subject, uint64_t address)
{
	array_for_each(mapping, &subject->mappings)
		if (address >= mapping->start && address < mapping->end)
			return mapping;
	return NULL;
}

const struct subject_object *subject_object_at(const struct subject *subject, uint64_t address)
{
	array_for_each(object, &subject->objects)
		if (address >= object->start && address < object->end)
			return object;
	return NULL;
}

bool subject_maps_file(const struct subject *subject, const char *part)
{
	array_for_each(mapping, &subject->mappings)
		if (mapping->inode && strstr(mapping->path, part))
			return true;
	return false;
}

static uint32_t word_at(const struct subject *subject, uint64_t table, uint64_t index)
{
	uint32_t word = 0;

	subject_read(subject, table + index * sizeof(word), &word, sizeof(word));
	return word;
}

static bool defines(const struct subject *subject, const struct subject_object *object, uint32_t index,
		    const char *name, ElfW(Sym) * symbol)
{
	char own[strlen(name) + 1];

	return subject_read(subject, object->symbols + index * sizeof(*symbol), symbol,
			   sizeof(*symbol)) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       subject_read(subject, object->strings + symbol->st_name, own, sizeof(own)) &&
	       memcmp(own, name, sizeof(own)) == 0;
}

static bool find_by_gnu_hash(const struct subject *subject, const struct subject_object *object,
			     const char *name, ElfW(Sym) * symbol)
{
	struct {
		uint32_t buckets, first, filter_words, shift;
	} table;
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	if (!subject_read(subject, object->gnu_hash, &table, sizeof(table)) || !table.buckets)
		return false;

	uint64_t buckets = object->gnu_hash + sizeof(table) + table.filter_words * sizeof(uint64_t);
	uint32_t start = word_at(subject, buckets, hash % table.buckets), link = 0;

	for (uint32_t i = start; start && !(link & 1) && i - start < MAX_CHAIN; i++) {
		link = word_at(subject, buckets, (uint64_t)table.buckets + i - table.first);
		if ((link ^ hash) <= 1 && defines(subject, object, i, name, symbol))
			return true;
	}
	return false;
}

/* The older table says how many symbols there are. So few binaries have no other that all are read.
 */
static bool find_by_search(const struct subject *subject, const struct subject_object *object,
			   const char *name, ElfW(Sym) * symbol)
{
	uint32_t count = object->hash ? word_at(subject, object->hash, 1) : 0;

	for (uint32_t i = 1; i < MIN(count, MAX_CHAIN); i++)
		if (defines(subject, object, i, name, symbol))
			return true;
	return false;
}

uint64_t subject_symbol(const struct subject *subject, const struct subject_object *object,
		       const char *name, uint64_t *size)
{
	ElfW(Sym) symbol;

	if (!object ||
	    !(object->gnu_hash ? find_by_gnu_hash : find_by_search)(subject, object, name, &symbol))
		return 0;
	if (size)
		*size = symbol.st_size;
	return object->bias + symbol.st_value;
}

const struct subject_object *subject_library(const struct subject *subject, const char *soname)
{
	array_for_each(object, &subject->objects)
		if (strcmp(object->soname, soname) == 0)
			return object;
	return NULL;
}

const struct subject_object *subject_exporter(const struct subject *subject, const char *name)
{
	array_for_each(object, &subject->objects)
		if (subject_symbol(subject, object, name, NULL))
			return object;
	return NULL;
}

bool subject_mentions(const struct subject *subject, const struct subject_object *object,
		     const char *prefix)
{
	size_t size = MIN(object->strings_size, MAX_STRINGS);
	AUTO_FREE char *strings = memory_zeroed(size + 1, 1);

	if (!subject_read(subject, object->strings, strings, size))
		return false;
	for (const char *at = strings; at < strings + size; at += strlen(at) + 1)
		if (strncmp(at, prefix, strlen(prefix)) == 0)
			return true;
	return false;
}

uint64_t subject_auxiliary(const struct subject *subject, uint64_t type)
{
	AUTO_FREE char *path = memory_format("/proc/%d/auxv", subject->pid);
	ElfW(auxv_t) entries[64] = { 0 };

	file_read_start(path, entries, sizeof(entries));
	for (size_t i = 0; i < COUNT_OF(entries); i++)
		if (entries[i].a_type == type)
			return entries[i].a_un.a_val;
	return 0;
}

number_array subject_threads(pid_t pid)
{
	AUTO_FREE char *path = memory_format("/proc/%d/task", pid);

	return file_list_numbered(path, "");
}
