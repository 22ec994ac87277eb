#include "utils/export/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "utils/base/file.h"

#define BLOCK_SIZE 4096u
#define BLOCK_DATA (BLOCK_SIZE - sizeof(uint64_t))

static const char *temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/tmp";
}

static void fail(struct spool *spool)
{
	if (!*spool->error->text)
		error_set(spool->error, "cannot use a temporary file in %s: %s; set TMPDIR",
			  temporary_folder(), strerror(errno));
}

static uint64_t allot_block(struct spool *spool)
{
	if (!spool->size) {
		char *path = memory_format("%s/xtrace-XXXXXX", temporary_folder());

		spool->fd = mkostemp(path, O_CLOEXEC);
		if (spool->fd < 0)
			fail(spool);
		else
			unlink(path);
		free(path);
	}
	spool->size += BLOCK_SIZE;
	return spool->size - BLOCK_SIZE;
}

static void store_tail(struct spool *spool, struct spool_stream *stream)
{
	if (!stream->blocks++)
		stream->first = stream->next = allot_block(spool);

	off_t offset = (off_t)stream->next;
	char block[BLOCK_SIZE];

	stream->next = allot_block(spool);
	memcpy(mempcpy(block, stream->tail.items, BLOCK_DATA), &stream->next, sizeof(stream->next));
	if (lseek(spool->fd, offset, SEEK_SET) < 0 || !file_write(spool->fd, block, BLOCK_SIZE))
		fail(spool);
	stream->tail.count = 0;
}

void spool_add(struct spool *spool, struct spool_stream *stream, const char *bytes, size_t size)
{
	for (size_t part; size; bytes += part, size -= part) {
		part = MIN(size, BLOCK_DATA - stream->tail.count);
		array_append(&stream->tail, bytes, part);
		if (stream->tail.count == BLOCK_DATA)
			store_tail(spool, stream);
	}
}

void spool_drain(struct spool *spool, struct spool_stream *stream, struct output *out)
{
	char block[BLOCK_SIZE];

	for (uint64_t offset = stream->first; stream->blocks && !*spool->error->text;
	     stream->blocks--) {
		if (!file_read_at(spool->fd, block, BLOCK_SIZE, offset)) {
			fail(spool);
			break;
		}
		output_bytes(out, block, BLOCK_DATA);
		memcpy(&offset, block + BLOCK_DATA, sizeof(offset));
	}
	if (stream->tail.count)
		output_bytes(out, (char *)stream->tail.items, stream->tail.count);
	free(stream->tail.items);
	*stream = (struct spool_stream){ 0 };
}

void spool_close(struct spool *spool)
{
	if (spool->size && spool->fd >= 0)
		close(spool->fd);
}
