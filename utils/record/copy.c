#include "utils/record/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/memory.h"

#define BUFFER_SIZE ((size_t)256 << 10)

bool copy_bytes(int from, uint64_t start, uint64_t end, int to)
{
	char *buffer = memory_resize(NULL, BUFFER_SIZE, 1);
	bool copied = true;

	for (uint64_t at = start; copied && at < end; at += BUFFER_SIZE) {
		size_t size = MIN(BUFFER_SIZE, end - at);

		copied = file_read_at(from, buffer, size, at) && file_write(to, buffer, size);
	}
	free(buffer);
	return copied;
}

int copy_file(const char *from_folder, const char *to_folder, const char *name)
{
	char *from_path = memory_format("%s/%s", from_folder, name);
	char *to_path = memory_format("%s/%s", to_folder, name);
	int from = file_open(from_path, O_RDONLY);
	int to = from < 0 ? -1 : file_open(to_path, O_WRONLY | O_CREAT | O_EXCL);
	bool copied = to >= 0 && copy_bytes(from, 0, (uint64_t)lseek(from, 0, SEEK_END), to);
	int cause = errno;

	if (from >= 0)
		close(from);
	if (to >= 0 && !copied)
		close(to);
	free(to_path);
	free(from_path);
	errno = cause;
	return copied ? to : -1;
}
