#include "utils/format/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/memory.h"
#include "utils/format/layout.h"

#define MAX_LOG_SIZE ((off_t)1 << 31)

/* The runtime extends a log by 1 MiB at most, and a copy may turn those zeros into a hole. */
#define MAX_UNUSED_SIZE ((off_t)1 << 21)

/* No record holds a hole, so a sparse file need not cost more than its data. */
static off_t useful_size(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	off_t hole = size > MAX_UNUSED_SIZE ? lseek(fd, 0, SEEK_HOLE) : -1;

	/* The odd byte keeps what is cut off here from passing for whole. */
	return hole >= 0 && size - hole > MAX_UNUSED_SIZE ? hole + 1 : size;
}

/* `fd` may be that of a failed open(). */
static bool read_rest(struct log_file *file, int fd, off_t start)
{
	off_t size = fd < 0 ? -1 : useful_size(fd);

	*file = (struct log_file){ 0 };
	if (size > MAX_LOG_SIZE)
		errno = EFBIG;
	if (size < start || size > MAX_LOG_SIZE)
		return false;
	size -= start;

	void *data = malloc((size_t)size + 1);

	if (!data || !file_read_at(fd, data, (size_t)size, start)) {
		free(data);
		return false;
	}
	*file = (struct log_file){ .data = data, .size = (size_t)size };
	return true;
}

bool log_file_open(struct log_file *file, const char *path)
{
	AUTO_CLOSE int fd = file_open(path, O_RDONLY);

	return read_rest(file, fd, 0);
}

static int open_process(const char *run_folder, uint32_t process)
{
	AUTO_FREE char *path = memory_format("%s/%u" LAYOUT_LOG, run_folder, process);

	return file_open(path, O_RDONLY);
}

bool log_file_open_process(struct log_file *file, const char *run_folder, uint32_t process)
{
	AUTO_CLOSE int fd = open_process(run_folder, process);

	return read_rest(file, fd, 0);
}

bool log_file_open_news(struct log_file *file, const char *run_folder, uint32_t process,
			size_t known)
{
	AUTO_CLOSE int fd = open_process(run_folder, process);
	uint64_t head = 0;

	*file = (struct log_file){ 0 };
	return fd >= 0 && file_read_at(fd, &head, sizeof(head), (off_t)known) && head &&
	       read_rest(file, fd, (off_t)known);
}

bool log_file_next(struct log_file *file, struct log_record *record)
{
	enum log_result result =
		file->data ? log_decode(file->data, file->size, &file->offset, record) : LOG_DONE;

	file->damaged = result == LOG_DAMAGED;
	return result == LOG_OK;
}

void log_file_close(struct log_file *file)
{
	free(file->data);
	file->data = NULL;
}

bool log_file_append(int fd, const struct log_record *record)
{
	size_t size = log_size(record);
	AUTO_FREE void *bytes = memory_zeroed(size, 1);

	log_encode(record, bytes);
	return file_write(fd, bytes, size);
}
