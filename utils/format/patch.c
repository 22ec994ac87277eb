#include "utils/format/patch.h"

#include "utils/format/checksum.h"
#include "utils/format/search.h"

uint64_t patch_check(const struct patch_header *header, size_t size)
{
	return checksum(PATCH_VERSION, &header->stamp, size / 8 - 1);
}

bool patch_file_open(struct patch_file *file, const void *data, size_t size)
{
	const struct patch_header *header = data;

	if (size < sizeof(*header) || size % 8 || header->check != patch_check(header, size))
		return false;
	file->header = header;
	file->size = size;
	file->patches = (const struct patch *)(header + 1);
	file->pointers = (const struct patch_pointer *)(file->patches + header->count);
	file->fixups = (const patch_fixup *)(file->pointers + header->pointer_count);
	file->code = (const char *)(file->fixups + header->fixup_count);
	file->text = file->code + header->code_size;
	return true;
}

const struct patch *patch_find(const struct patch_file *file, uint64_t address)
{
	const struct patch *patches = file->patches;
	size_t count = file->header ? file->header->count : 0;
	size_t next = search_first(i, 0, count, patches[i].start > address);

	return next && address - patches[next - 1].start < patches[next - 1].size
		       ? &patches[next - 1]
		       : NULL;
}

uint64_t patch_stamp(const struct stat *binary, bool is_interpreter)
{
	const uint64_t facts[] = {
		(uint64_t)binary->st_size,
		(uint64_t)binary->st_mtim.tv_sec,
		(uint64_t)binary->st_mtim.tv_nsec,
		is_interpreter,
	};

	return checksum(PATCH_VERSION, facts, sizeof(facts) / sizeof(facts[0]));
}

bool patch_is_private(const struct stat *cached, uid_t user)
{
	return S_ISREG(cached->st_mode) && cached->st_uid == user && !(cached->st_mode & 022);
}
