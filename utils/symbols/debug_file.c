#include "utils/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "utils/base/array.h"
#include "utils/base/file.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

/* What a debug file must have: the build id, or without one the link's checksum. */
struct identity {
	const uint8_t *id;
	ssize_t id_size;
	GElf_Word checksum;
};

static bool matches(Elf *elf, const struct identity *identity)
{
	const void *id;
	size_t size;

	if (identity->id_size > 0)
		return dwelf_elf_gnu_build_id(elf, &id) == identity->id_size &&
		       memcmp(id, identity->id, (size_t)identity->id_size) == 0;

	const char *bytes = elf_rawfile(elf, &size);

	return bytes && crc32_z(0, (const Bytef *)bytes, size) == identity->checksum;
}

/* Takes a malloc'd path, and does nothing if a file has been found already. */
static void try_path(struct debug_file *debug, char *path, const struct identity *identity)
{
	if (!debug->elf && (debug->fd = file_open(path, O_RDONLY)) >= 0) {
		debug->elf = elf_begin(debug->fd, ELF_C_READ, NULL);
		if (!debug->elf)
			close(debug->fd);
		else if (!matches(debug->elf, identity))
			debug_file_close(debug);
	}
	free(path);
}

static char *path_by_id(const struct identity *identity)
{
	char *digits = memory_zeroed((size_t)identity->id_size + 1, 2);

	for (ssize_t i = 0; i < identity->id_size; i++)
		snprintf(digits + 2 * i, 3, "%02x", identity->id[i]);

	char *path = memory_format(SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", digits, digits + 2);

	free(digits);
	return path;
}

void debug_file_open(struct debug_file *debug, Elf *binary, const char *path)
{
	struct identity identity = { 0 };
	const char *link = dwelf_elf_gnu_debuglink(binary, &identity.checksum);
	int folder = (int)(path_base(path) - path);

	debug->elf = NULL;
	identity.id_size = dwelf_elf_gnu_build_id(binary, (const void **)&identity.id);
	if (identity.id_size > 0)
		try_path(debug, path_by_id(&identity), &identity);
	if (!link)
		return;
	try_path(debug, memory_format("%.*s.debug/%s", folder, path, link), &identity);
	try_path(debug, memory_format("%.*s%s", folder, path, link), &identity);
	try_path(debug, memory_format(SYSTEM_FOLDER "%.*s%s", folder, path, link), &identity);
}

void debug_file_close(struct debug_file *debug)
{
	if (!debug->elf)
		return;
	elf_end(debug->elf);
	close(debug->fd);
	debug->elf = NULL;
}
