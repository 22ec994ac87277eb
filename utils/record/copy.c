#include "utils/record/copy.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/memory.h"

#define BUFFER_SIZE ((size_t)256 << 10)

bool copy_bytes(int from, uint64_t start, uint64_t end, int to)
{
	AUTO_FREE char *buffer = memory_resize(NULL, BUFFER_SIZE, 1);

	for (uint64_t at = start; at < end; at += BUFFER_SIZE) {
		size_t size = MIN(BUFFER_SIZE, end - at);

		if (!file_read_at(from, buffer, size, at) || !file_write(to, buffer, size))
			return false;
	}
	return true;
}

int copy_file(const char *from_folder, const char *to_folder, const char *name)
{
	AUTO_FREE char *from_path = memory_format("%s/%s", from_folder, name);
	AUTO_FREE char *to_path = memory_format("%s/%s", to_folder, name);
	AUTO_CLOSE int from = file_open(from_path, O_RDONLY);
	int to = from < 0 ? -1 : file_open(to_path, O_WRONLY | O_CREAT | O_EXCL);

	if (to >= 0 && copy_bytes(from, 0, (uint64_t)lseek(from, 0, SEEK_END), to))
		return to;
	file_close_at(&to);
	return -1;
}
