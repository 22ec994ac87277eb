#include "utils/record/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/common/attach.h"
#include "utils/base/file.h"
#include "utils/record/permission.h"

/* The process may be anybody's, so whatever is read from it has a bound. */
#define MAX_SEGMENTS 64
#define MAX_DYNAMIC 256
#define MAX_CHAIN 100000
#define MAX_STRINGS ((uint64_t)64 << 20)

bool peer_open(struct peer *peer, pid_t pid, struct error *error)
{
	AUTO_FREE char *path = memory_format("/proc/%d/mem", pid);

	*peer = (struct peer){ .pid = pid, .memory = open(path, O_RDWR | O_CLOEXEC) };
	if (peer->memory < 0)
		return permission_explain(pid, error);
	peer_refresh(peer);
	return true;
}

void peer_close(struct peer *peer)
{
	if (peer->pid && peer->memory >= 0)
		close(peer->memory);
	free(peer->text);
	free(peer->mappings.items);
	free(peer->objects.items);
	*peer = (struct peer){ 0 };
}

bool peer_read(const struct peer *peer, uint64_t address, void *data, size_t size)
{
	return pread(peer->memory, data, size, (off_t)address) == (ssize_t)size;
}

bool peer_write(const struct peer *peer, uint64_t address, const void *data, size_t size)
{
	return pwrite(peer->memory, data, size, (off_t)address) == (ssize_t)size;
}

/* Memory that is not mapped gives an error, and memory that has gone gives the end of the file. */
bool peer_is_there(const struct peer *peer)
{
	char byte;

	return pread(peer->memory, &byte, 1, 0) != 0;
}

bool peer_read_mappings(struct peer *peer)
{
	AUTO_FREE char *path = memory_format("/proc/%d/maps", peer->pid);
	FILE *file = fopen(path, "re");
	size_t room = 0;

	peer->mappings.count = 0;
	if (!file)
		return false;

	bool is_read = getdelim(&peer->text, &room, '\0', file) > 0;

	fclose(file);
	for (char *rest = is_read ? peer->text : NULL, *at; (at = strsep(&rest, "\n")) && *at;) {
		struct peer_mapping *mapping = array_add(&peer->mappings);

		mapping->start = strtoull(at, &at, 16);
		mapping->end = strtoull(at + 1, &at, 16);
		memcpy(mapping->rights, at + 1, 4);
		mapping->offset = strtoull(at + 5, &at, 16);
		mapping->inode = strtoull(strchr(at + 1, ' '), &at, 10);
		mapping->path = at + strspn(at, " ");
	}
	return true;
}

/* glibc adds the bias to these entries where it can write to them, and other loaders never do. */
static void read_dynamic(const struct peer *peer, struct peer_object *object,
			 const ElfW(Phdr) * segment)
{
	ElfW(Dyn) entries[MAX_DYNAMIC];
	size_t count = MIN(segment->p_memsz / sizeof(*entries), MAX_DYNAMIC);
	uint64_t soname = 0;

	if (!peer_read(peer, object->bias + segment->p_vaddr, entries, count * sizeof(*entries)))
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
		peer_read(peer, object->strings + soname, object->soname,
			  sizeof(object->soname) - 1);
}

/* False for a mapping that is no loaded binary's first. */
static bool read_object(const struct peer *peer, const struct peer_mapping *first,
			struct peer_object *object)
{
	ElfW(Ehdr) header;
	ElfW(Phdr) segments[MAX_SEGMENTS];
	const ElfW(Phdr) *dynamic = NULL;

	if (first->offset || !first->inode || first->rights[3] != 'p' ||
	    !peer_read(peer, first->start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != MACHINE_ELF ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MAX_SEGMENTS ||
	    !peer_read(peer, first->start + header.e_phoff, segments,
		       header.e_phnum * sizeof(*segments)))
		return false;
	*object = (struct peer_object){ .path = first->path, .start = first->start };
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

	const struct peer_mapping *code = peer_mapping_at(peer, object->code_end - 1);

	if (!code || code->rights[2] != 'x')
		return false;
	if (dynamic)
		read_dynamic(peer, object, dynamic);
	return true;
}

void peer_refresh(struct peer *peer)
{
	struct peer_object object;

	peer_read_mappings(peer);
	peer->objects.count = 0;
	array_for_each(mapping, &peer->mappings)
		if (!peer_object_at(peer, mapping->start) && read_object(peer, mapping, &object))
			*array_add(&peer->objects) = object;
}

const struct peer_mapping *peer_mapping_at(const struct peer *peer, uint64_t address)
{
	array_for_each(mapping, &peer->mappings)
		if (address >= mapping->start && address < mapping->end)
			return mapping;
	return NULL;
}

const struct peer_object *peer_object_at(const struct peer *peer, uint64_t address)
{
	array_for_each(object, &peer->objects)
		if (address >= object->start && address < object->end)
			return object;
	return NULL;
}

bool peer_maps_file(const struct peer *peer, const char *part)
{
	array_for_each(mapping, &peer->mappings)
		if (mapping->inode && strstr(mapping->path, part))
			return true;
	return false;
}

static uint32_t word_at(const struct peer *peer, uint64_t table, uint64_t index)
{
	uint32_t word = 0;

	peer_read(peer, table + index * sizeof(word), &word, sizeof(word));
	return word;
}

static bool defines(const struct peer *peer, const struct peer_object *object, uint32_t index,
		    const char *name, ElfW(Sym) * symbol)
{
	char own[strlen(name) + 1];

	return peer_read(peer, object->symbols + index * sizeof(*symbol), symbol,
			 sizeof(*symbol)) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       peer_read(peer, object->strings + symbol->st_name, own, sizeof(own)) &&
	       memcmp(own, name, sizeof(own)) == 0;
}

static bool find_by_gnu_hash(const struct peer *peer, const struct peer_object *object,
			     const char *name, ElfW(Sym) * symbol)
{
	struct {
		uint32_t buckets, first, filter_words, shift;
	} table;
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	if (!peer_read(peer, object->gnu_hash, &table, sizeof(table)) || !table.buckets)
		return false;

	uint64_t buckets = object->gnu_hash + sizeof(table) + table.filter_words * sizeof(uint64_t);
	uint32_t start = word_at(peer, buckets, hash % table.buckets), link = 0;

	for (uint32_t i = start; start && !(link & 1) && i - start < MAX_CHAIN; i++) {
		link = word_at(peer, buckets, (uint64_t)table.buckets + i - table.first);
		if ((link ^ hash) <= 1 && defines(peer, object, i, name, symbol))
			return true;
	}
	return false;
}

/* The older table says how many symbols there are. So few binaries have no other that all are read.
 */
static bool find_by_search(const struct peer *peer, const struct peer_object *object,
			   const char *name, ElfW(Sym) * symbol)
{
	uint32_t count = object->hash ? word_at(peer, object->hash, 1) : 0;

	for (uint32_t i = 1; i < MIN(count, MAX_CHAIN); i++)
		if (defines(peer, object, i, name, symbol))
			return true;
	return false;
}

uint64_t peer_symbol(const struct peer *peer, const struct peer_object *object, const char *name,
		     uint64_t *size)
{
	ElfW(Sym) symbol;

	if (!object ||
	    !(object->gnu_hash ? find_by_gnu_hash : find_by_search)(peer, object, name, &symbol))
		return 0;
	if (size)
		*size = symbol.st_size;
	return object->bias + symbol.st_value;
}

const struct peer_object *peer_library(const struct peer *peer, const char *soname)
{
	array_for_each(object, &peer->objects)
		if (strcmp(object->soname, soname) == 0)
			return object;
	return NULL;
}

const struct peer_object *peer_exporter(const struct peer *peer, const char *name)
{
	array_for_each(object, &peer->objects)
		if (peer_symbol(peer, object, name, NULL))
			return object;
	return NULL;
}

bool peer_mentions(const struct peer *peer, const struct peer_object *object, const char *prefix)
{
	size_t size = MIN(object->strings_size, MAX_STRINGS);
	AUTO_FREE char *strings = memory_zeroed(size + 1, 1);

	if (!peer_read(peer, object->strings, strings, size))
		return false;
	for (const char *at = strings; at < strings + size; at += strlen(at) + 1)
		if (strncmp(at, prefix, strlen(prefix)) == 0)
			return true;
	return false;
}

uint64_t peer_auxiliary(const struct peer *peer, uint64_t type)
{
	AUTO_FREE char *path = memory_format("/proc/%d/auxv", peer->pid);
	ElfW(auxv_t) entries[64] = { 0 };

	file_read_start(path, entries, sizeof(entries));
	for (size_t i = 0; i < COUNT_OF(entries); i++)
		if (entries[i].a_type == type)
			return entries[i].a_un.a_val;
	return 0;
}

number_array peer_threads(pid_t pid)
{
	AUTO_FREE char *path = memory_format("/proc/%d/task", pid);

	return file_list_numbered(path, "");
}
