/* Reading and writing whole log files. */
#pragma once

#include "utils/format/log.h"

struct log_file {
	void *data;
	size_t size;
	size_t offset;
	bool damaged; /* log_file_next() stopped at something that is no record */
};

/* False, with errno set, if the file cannot be read. Either way, close it. */
bool log_file_open(struct log_file *file, const char *path);
bool log_file_open_process(struct log_file *file, const char *run_folder, uint32_t process);

/* Reads only what follows the first `known` bytes of a growing log. False if no record does. */
bool log_file_open_news(struct log_file *file, const char *run_folder, uint32_t process,
			size_t known);

/* The record's strings are valid until the file is closed. */
bool log_file_next(struct log_file *file, struct log_record *record);
void log_file_close(struct log_file *file);

/* Writes the record with one call, so that a kill leaves none of it or all. Sets errno. */
bool log_file_append(int fd, const struct log_record *record);
