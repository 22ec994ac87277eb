#include "utils/stacks/images.h"

#include <dwarf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/inspect.h"
#include "utils/base/file.h"
#include "utils/format/search.h"
#include "utils/record/peer.h"

#define DELETED " (deleted)"
#define VDSO "[vdso]"

#define MAX_SEGMENTS 64
#define MAX_COPIED (256u << 20)

/* The headers and, as a rule, the build id. */
#define COMPARED_SIZE 1024

static void add_image(struct images *images, const struct mapping *first)
{
	Elf64_Ehdr header = target_get(images->target, Elf64_Ehdr, first->start);
	struct image image = { .start = first->start, .data = UINT64_MAX, .path = first->path };

	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ARCH_ELF_MACHINE)
		return;
	for (size_t i = 0; i < MIN(header.e_phnum, MAX_SEGMENTS); i++) {
		Elf64_Phdr segment =
			target_get(images->target, Elf64_Phdr,
				   first->start + header.e_phoff + i * sizeof(segment));

		if (segment.p_type == PT_GNU_EH_FRAME)
			image.unwind_index = image.bias + segment.p_vaddr;
		if (segment.p_type != PT_LOAD)
			continue;
		if (!image.end)
			image.bias = first->start - (segment.p_vaddr - segment.p_offset);
		if (segment.p_flags & PF_W)
			image.data = MIN(image.data, image.bias + segment.p_vaddr);
		image.end = image.bias + segment.p_vaddr + segment.p_memsz;
	}
	image.data = MIN(image.data, image.end);
	*array_add(&images->all) = image;
}

static void add_mapping(struct images *images, const struct peer_mapping *listed)
{
	size_t length = strlen(listed->path);

	if (length > strlen(DELETED) &&
	    strcmp(listed->path + length - strlen(DELETED), DELETED) == 0)
		length -= strlen(DELETED);

	AUTO_FREE char *path = memory_format("%.*s", (int)length, listed->path);

	*array_add(&images->mappings) = (struct mapping){
		.start = listed->start,
		.end = listed->end,
		.offset = listed->offset,
		.path = intern_string(&images->paths, path),
		.is_code = strchr(listed->rights, 'x'),
		.is_writable = strchr(listed->rights, 'w'),
	};
}

bool images_load(struct images *images, struct target *target)
{
	AUTO(peer_close) struct peer peer = { .pid = target->tid, .memory = -1 };
	const struct mapping *first = NULL;

	images->target = target;
	if (!peer_read_mappings(&peer))
		return false;
	array_for_each(listed, &peer.mappings)
		add_mapping(images, listed);

	/* A file that has no code mapped is only data to the process. */
	array_for_each(mapping, &images->mappings) {
		if (*mapping->path && !mapping->offset &&
		    !(first && first->path == mapping->path && mapping->is_code))
			first = mapping;
		if (first && mapping->is_code && mapping->path == first->path) {
			add_image(images, first);
			first = NULL;
		}
	}
	return true;
}

void images_free(struct images *images)
{
	array_for_each(image, &images->all)
		binary_close(image->binary);
	free(images->all.items);
	free(images->mappings.items);
	intern_free(&images->paths);
}

const struct mapping *images_mapping_at(const struct images *images, uint64_t address)
{
	return search_range(images->mappings.items, images->mappings.count, address);
}

struct image *images_at(const struct images *images, uint64_t address)
{
	return search_range(images->all.items, images->all.count, address);
}

/* Takes a malloc'd path. Returns -1 unless the file begins as the image does. */
static int open_if_same(struct images *images, const struct image *image, char *path)
{
	char loaded[COMPARED_SIZE], stored[COMPARED_SIZE];
	int fd = file_open(path, O_RDONLY);

	free(path);
	if (fd >= 0 && file_read_at(fd, stored, sizeof(stored), 0) &&
	    target_read(images->target, image->start, loaded, sizeof(loaded)) &&
	    memcmp(loaded, stored, sizeof(loaded)) == 0)
		return fd;
	file_close_at(&fd);
	return -1;
}

/* The first path needs a capability, and the last is for a process that has called chroot. */
static int open_file(struct images *images, const struct image *image)
{
	pid_t tid = images->target->tid;
	int fd = open_if_same(images, image,
			      memory_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
					    image->start,
					    images_mapping_at(images, image->start)->end));

	if (fd < 0)
		fd = open_if_same(images, image,
				  memory_format("/proc/%d/root%s", tid, image->path));
	if (fd < 0)
		fd = open_if_same(images, image, memory_format("/proc/%d/exe", tid));
	return fd < 0 ? open_if_same(images, image, memory_string(image->path)) : fd;
}

/* A file of what is mapped, which has the unwind rules. Only the vDSO has its sections mapped. */
static int copy_from_memory(struct images *images, const struct image *image)
{
	Elf64_Ehdr header = target_get(images->target, Elf64_Ehdr, image->start);
	int fd = memfd_create("image", MFD_CLOEXEC);
	bool is_copied = fd >= 0;

	array_for_each(mapping, &images->mappings) {
		size_t size = mapping->end - mapping->start;

		if (mapping->path != image->path || mapping->start < image->start ||
		    mapping->start >= image->data || mapping->offset > MAX_COPIED ||
		    size > MAX_COPIED - mapping->offset)
			continue;

		AUTO_FREE char *bytes = memory_zeroed(size, 1);

		if (target_read(images->target, mapping->start, bytes, size))
			is_copied &= pwrite(fd, bytes, size, (off_t)mapping->offset) > 0;
	}
	if (strcmp(image->path, VDSO) != 0)
		header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	if (is_copied && pwrite(fd, &header, sizeof(header), 0) > 0)
		return fd;
	file_close_at(&fd);
	return -1;
}

struct binary *images_binary(struct images *images, struct image *image)
{
	if (image->is_opened)
		return image->binary;

	AUTO_FREE char *path = memory_format("/proc/%d/root%s", images->target->tid, image->path);
	int fd = *image->path == '/' ? open_file(images, image) : -1;

	image->is_opened = true;
	image->binary = binary_open(fd < 0 ? copy_from_memory(images, image) : fd, path);
	return image->binary;
}

const struct binary_function *images_function_at(struct images *images, uint64_t address)
{
	struct image *image = images_at(images, address);
	struct binary *binary = image ? images_binary(images, image) : NULL;

	return binary ? binary_function_at(binary, address - image->bias) : NULL;
}

uint64_t images_function_start(struct images *images, uint64_t address)
{
	struct index_header {
		uint8_t version, frames_encoding, count_encoding, entry_encoding;
		int32_t frames;
		uint32_t count;
	};
	const struct image *image = images_at(images, address);
	const struct binary_function *function = images_function_at(images, address);

	if (function)
		return image->bias + function->start;

	struct target *target = images->target;
	uint64_t index = image ? image->unwind_index : 0;
	struct index_header header = target_get(target, struct index_header, index);
	uint64_t entries = index + sizeof(header), entry_size = 2 * sizeof(int32_t);

	if (header.count_encoding != DW_EH_PE_udata4 ||
	    header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return 0;

	size_t next = search_first(i, 0, header.count,
				   target_get(target, int32_t, entries + i * entry_size) >
					   (int64_t)(address - index));

	return next ? index + (uint64_t)target_get(target, int32_t,
						   entries + (next - 1) * entry_size)
		    : 0;
}
