#include "utils/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

#include "utils/base/array.h"
#include "utils/base/file.h"
#include "utils/symbols/sections.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

/* Far above any real .gnu_debugdata, but a forged one could unpack to any size. */
#define MAX_EMBEDDED_SIZE ((size_t)256 << 20)
#define EMBEDDED_STEP 65536

/* What a debug file must have: the build id, or without one the link's checksum. */
struct identity {
	const char *id;
	GElf_Word checksum;
};

static bool matches(Elf *elf, const struct identity *identity)
{
	AUTO_FREE char *id = section_build_id(elf);
	size_t size;

	if (identity->id)
		return id && strcmp(id, identity->id) == 0;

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

void debug_file_open(struct debug_file *debug, Elf *binary, const char *path)
{
	AUTO_FREE char *id = section_build_id(binary);
	struct identity identity = { .id = id };
	const char *link = dwelf_elf_gnu_debuglink(binary, &identity.checksum);
	int folder = (int)(path_base(path) - path);

	*debug = (struct debug_file){ 0 };
	if (id)
		try_path(debug, memory_format(SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2),
			 &identity);
	if (!link)
		return;
	try_path(debug, memory_format("%.*s.debug/%s", folder, path, link), &identity);
	try_path(debug, memory_format("%.*s%s", folder, path, link), &identity);
	try_path(debug, memory_format(SYSTEM_FOLDER "%.*s%s", folder, path, link), &identity);
}

static bool unpack(const Elf_Data *packed, byte_array *bytes)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_EMBEDDED_SIZE, 0);
	uint8_t step[EMBEDDED_STEP];

	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (result == LZMA_OK && bytes->count < MAX_EMBEDDED_SIZE) {
		stream.next_out = step;
		stream.avail_out = sizeof(step);
		result = lzma_code(&stream, LZMA_FINISH);
		array_append(bytes, step, sizeof(step) - stream.avail_out);
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

void debug_file_open_embedded(struct debug_file *debug, Elf *binary)
{
	GElf_Shdr header;
	const Elf_Data *packed =
		elf_rawdata(section_named(binary, ".gnu_debugdata", &header), NULL);
	byte_array bytes = { 0 };

	*debug = (struct debug_file){ .fd = -1 };
	if (packed && packed->d_buf && unpack(packed, &bytes) && bytes.count)
		debug->elf = elf_memory((char *)bytes.items, bytes.count);
	if (debug->elf)
		debug->bytes = bytes.items;
	else
		free(bytes.items);
}

void debug_file_close(struct debug_file *debug)
{
	if (!debug->elf)
		return;
	elf_end(debug->elf);
	if (debug->fd >= 0)
		close(debug->fd);
	free(debug->bytes);
	debug->elf = NULL;
	debug->bytes = NULL;
}
