#include "utils/format/log_file.h"

#include <stdlib.h>

#include "utils/base/file.h"
#include "utils/base/memory.h"
#include "utils/format/layout.h"

bool log_file_open(struct log_file *file, const char *path)
{
	*file = (struct log_file){ 0 };
	file->data = file_read(path, &file->size);
	return file->data != NULL;
}

bool log_file_open_process(struct log_file *file, const char *run_folder, uint32_t process)
{
	char *path = memory_format("%s/%u" LAYOUT_LOG, run_folder, process);
	bool opened = log_file_open(file, path);

	free(path);
	return opened;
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
	void *bytes = memory_zeroed(size, 1);

	log_encode(record, bytes);

	bool written = file_write(fd, bytes, size);

	free(bytes);
	return written;
}
