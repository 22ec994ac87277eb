#include "utils/base/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "utils/base/file.h"

#define MOST_IN_MEMORY (1u << 20)

const char *spool_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/tmp";
}

static void fail(struct spool *spool)
{
	if (!*spool->error->text)
		error_set(spool->error, "cannot use a temporary file in %s: %s; set TMPDIR",
			  spool_folder(), strerror(errno));
}

static void create_file(struct spool *spool)
{
	AUTO_FREE char *path = memory_format("%s/xtrace-XXXXXX", spool_folder());

	spool->fd = mkostemp(path, O_CLOEXEC);
	if (spool->fd < 0)
		fail(spool);
	else
		unlink(path);
}

static void store(struct spool *spool, const void *bytes, size_t size)
{
	if (!size)
		return;
	if (!spool->stored)
		create_file(spool);
	if (!file_write(spool->fd, bytes, size))
		fail(spool);
	spool->stored += size;
}

void spool_add(struct spool *spool, const void *bytes, size_t size)
{
	if (spool->latest.count + size <= MOST_IN_MEMORY) {
		array_append(&spool->latest, bytes, size);
		return;
	}
	store(spool, spool->latest.items, spool->latest.count);
	store(spool, bytes, size);
	spool->latest.count = 0;
}

bool spool_read(struct spool *spool, void *bytes, size_t size, uint64_t offset)
{
	size_t stored = offset < spool->stored ? MIN(size, spool->stored - offset) : 0;

	if (stored && !file_read_at(spool->fd, bytes, stored, offset))
		fail(spool);
	if (stored < size)
		memcpy((char *)bytes + stored,
		       spool->latest.items + (offset + stored - spool->stored), size - stored);
	return !*spool->error->text;
}

void spool_write_all(struct spool *spool, struct output *out)
{
	char block[1 << 14];

	for (uint64_t offset = 0; offset < spool_size(spool); offset += sizeof(block)) {
		size_t size = MIN(sizeof(block), spool_size(spool) - offset);

		if (!spool_read(spool, block, size, offset))
			return;
		output_bytes(out, block, size);
	}
}

void spool_clear(struct spool *spool)
{
	if (spool->stored && spool->fd >= 0)
		close(spool->fd);
	free(spool->latest.items);
	*spool = (struct spool){ .error = spool->error };
}
