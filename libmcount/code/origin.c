#include "libmcount/code/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include "libmcount/os/descriptor.h"
#include "libmcount/os/lookup.h"
#include "libmcount/os/mappings.h"
#include "libmcount/os/sys.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#define PAGE arch_page_size()
#define COPY_STEP ((size_t)1 << 20)
#define MAX_BUILD_ID 64

static long open_path(const char *path)
{
	return sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static bool is_listed_as(long fd, const struct mapped_file *loaded)
{
	long page = sys(mmap, 0, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
	struct mapped_file file;

	if (page < 0)
		return false;

	bool same = mappings_find((uintptr_t)page, &file, NULL) == 0 &&
		    file.device == loaded->device && file.inode == loaded->inode;

	sys(munmap, page, PAGE);
	return same;
}

static bool has_build_id(long fd, const struct module *module)
{
	const struct log_string *id = &module->build_id;
	const ElfW(Phdr) *segment = lookup_segment(&module->object, (uintptr_t)id->text);
	char own[MAX_BUILD_ID];

	if (!segment || id->length > sizeof(own))
		return false;

	uintptr_t inside = (uintptr_t)id->text - module->object.dlpi_addr - segment->p_vaddr;

	return sys(pread64, fd, own, id->length, segment->p_offset + inside) == (long)id->length &&
	       memcmp(own, id->text, id->length) == 0;
}

struct candidate {
	const struct module *module;
	const char *path;
	const struct mapped_file *loaded; /* NULL without /proc */
};

/* Returns 1 if the candidate is the module's file, 0 if it is not, or -errno. */
static long examine(void *argument)
{
	const struct candidate *candidate = argument;
	const struct module *module = candidate->module;
	long fd = open_path(candidate->path);

	if (fd < 0)
		return fd;

	/* btrfs snapshots share device and inode numbers, so always compare the build id too. */
	bool same = (candidate->loaded ? is_listed_as(fd, candidate->loaded)
				       : module->build_id.length > 0) &&
		    (!module->build_id.length || has_build_id(fd, module));

	sys(close, fd);
	return same;
}

static bool is_at(const struct module *module, const char *path, struct stat *status)
{
	struct mapped_file loaded;

	if (sys(newfstatat, AT_FDCWD, path, status, 0) < 0 || !S_ISREG(status->st_mode))
		return false;

	bool is_listed = mappings_find(module->start, &loaded, NULL) == 0 && loaded.inode;

	return (is_listed && loaded.device == status->st_dev && loaded.inode == status->st_ino) ||
	       descriptor_run(examine,
			      &(struct candidate){ module, path, is_listed ? &loaded : NULL }) > 0;
}

bool origin_stat(const struct module *module, struct stat *status)
{
	return is_at(module, module->path, status);
}

/* Some programs move their code to huge pages, and packed ones unpack it into memory. */
static bool is_anonymous(const struct module *module)
{
	struct mapped_file loaded;

	return mappings_find(module->start, &loaded, NULL) == 0 && !loaded.inode;
}

/* Moves a page's contents to a new mapping, and leaves the old one as if it were untouched. */
static long take_page(long page)
{
	return sys(mremap, page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, 0);
}

/*
 * Returns a new mapping of the file's first page, or -errno. This needs Linux 5.13.
 *
 * The module's own page may have been patched or relocated, so its contents are moved twice and
 * then back. That leaves an untouched mapping in the middle. Meanwhile, other threads see the page
 * as it is in the file.
 */
static long map_first_page(const struct module *module)
{
	const ElfW(Phdr) *segment = lookup_segment(&module->object, module->start);
	long own = (long)(module->start & -PAGE);

	if (!segment || segment->p_offset >= PAGE || (segment->p_flags & PF_W) ||
	    is_anonymous(module))
		return -ENOTSUP;

	long middle = take_page(own);

	if (middle < 0)
		return middle == -EINVAL ? -ENOTSUP : middle;

	long last = take_page(middle);

	sys(mremap, last < 0 ? middle : last, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, own);
	if (last < 0)
		return last;

	/* Without /proc, only this reveals anonymous memory, which we would copy for ever. */
	if (sys_is_readable((void *)middle) && memcmp((void *)middle, ELFMAG, SELFMAG) == 0)
		return middle;
	sys(munmap, middle, PAGE);
	return -ENOTSUP;
}

/* A mapping may reach beyond the end of its file, where it cannot be read. */
static size_t readable_size(const char *window)
{
	size_t size = sys_is_readable(window + COPY_STEP - PAGE) ? COPY_STEP : 0;

	while (size < COPY_STEP && sys_is_readable(window + size))
		size += PAGE;
	return size;
}

static bool has_room(int fd, uint64_t size)
{
	struct statfs disk = { 0 };

	return sys(fstatfs, fd, &disk) < 0 || !disk.f_blocks ||
	       disk.f_bavail * (uint64_t)disk.f_frsize >= size;
}

/* Slides a mapping along the file, by growing it at its end and then unmapping its start. */
long origin_copy(const struct module *module, int fd, uint64_t reserve)
{
	long page = map_first_page(module), result = 0;
	size_t size = COPY_STEP;

	if (page < 0)
		return page;
	for (uint64_t done = 0; result == 0 && size == COPY_STEP; done += size) {
		long window = sys(mremap, page, PAGE, COPY_STEP + PAGE, MREMAP_MAYMOVE);

		if (window < 0) {
			result = window;
			break;
		}
		size = readable_size((const char *)window);
		result = has_room(fd, reserve + size) ? sys_write_at(fd, (void *)window, size, done)
						      : -ENOSPC;
		sys(munmap, window, COPY_STEP);
		page = window + (long)COPY_STEP;
	}
	sys(munmap, page, PAGE);
	return result;
}

long origin_open_quickly(const struct module *module)
{
	long fd = module->build_id.length ? open_path(module->path) : -1;

	if (fd >= 0 && has_build_id(fd, module))
		return fd;
	if (fd >= 0)
		sys(close, fd);
	return origin_open(module);
}

long origin_open(const struct module *module)
{
	/* The loader's name for a memfd works for as long as the program keeps it open. */
	const char *paths[] = { module->path, module->object.dlpi_name, "/proc/self/exe" };
	struct stat status = { 0 };

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (is_at(module, paths[i], &status))
			return open_path(paths[i]);

	long fd = sys(memfd_create, "xtrace", MFD_CLOEXEC);
	long result = fd < 0 ? fd : origin_copy(module, (int)fd, 0);

	if (fd >= 0 && result < 0)
		sys(close, fd);
	return result < 0 ? result : fd;
}
