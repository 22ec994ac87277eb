#include "utils/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

void file_close_at(const int *fd)
{
	int cause = errno;

	if (*fd >= 0)
		close(*fd);
	errno = cause;
}

int file_open(const char *path, int flags)
{
	struct stat status;

	/* Merely to open a device can have effects, and a trace may name any path. */
	if (!(flags & O_EXCL) && stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
		return -1;
	}

	int fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);

	if (fd >= 0 && (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))) {
		close(fd);
		errno = EINVAL;
		return -1;
	}
	return fd;
}

ssize_t file_read_start(const char *path, void *data, size_t size)
{
	AUTO_CLOSE int fd = file_open(path, O_RDONLY);

	return fd < 0 ? -1 : read(fd, data, size);
}

void *file_read(const char *path, size_t *size)
{
	AUTO_CLOSE int fd = file_open(path, O_RDONLY);

	if (fd < 0)
		return NULL;

	off_t length = lseek(fd, 0, SEEK_END);
	void *data = length < 0 ? NULL : malloc((size_t)length + 1);

	if (data && !file_read_at(fd, data, (size_t)length, 0)) {
		free(data);
		data = NULL;
	}
	*size = data ? (size_t)length : 0;
	return data;
}

uint64_t file_skip_hole(int fd, uint64_t offset)
{
	off_t data = lseek(fd, (off_t)offset, SEEK_DATA);

	if (data >= 0)
		return (uint64_t)data;
	return errno == ENXIO ? UINT64_MAX : offset;
}

bool file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t length =
			pread(fd, (char *)data + done, size - done, (off_t)(offset + done));

		if (length == 0)
			errno = ENODATA;
		if (length > 0)
			done += (size_t)length;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool file_write(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t length = write(fd, (const char *)data + done, size - done);

		if (length >= 0)
			done += (size_t)length;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool file_create(const char *path, const void *data, size_t size)
{
	AUTO_CLOSE int fd = file_open(path, O_WRONLY | O_CREAT | O_TRUNC);

	return fd >= 0 && file_write(fd, data, size);
}

static void make_folders(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
}

void file_replace(const char *path, const void *data, size_t size)
{
	AUTO_FREE char *temporary = memory_format("%s.XXXXXX", path);

	make_folders(temporary);

	int fd = mkstemp(temporary);

	if (fd >= 0) {
		bool written = file_write(fd, data, size);

		if (close(fd) != 0 || !written || rename(temporary, path) != 0)
			unlink(temporary);
	}
}

bool file_is_locked(const char *path)
{
	AUTO_CLOSE int fd = file_open(path, O_RDONLY);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static int compare_file_numbers(const void *left, const void *right)
{
	return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

number_array file_list_numbered(const char *folder, const char *suffix)
{
	DIR *stream = opendir(folder);
	number_array numbers = { 0 };

	for (struct dirent *entry; stream && (entry = readdir(stream));)
		if (path_number(entry->d_name, suffix))
			*array_add(&numbers) = path_number(entry->d_name, suffix);
	if (stream)
		closedir(stream);
	array_sort(&numbers, compare_file_numbers);
	return numbers;
}

const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool path_is_same(const char *one, const char *other)
{
	struct stat first, second;

	return strcmp(one, other) == 0 ||
	       (stat(one, &first) == 0 && stat(other, &second) == 0 &&
		first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

bool path_is_inside(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return length && strncmp(path, folder, length) == 0 &&
	       (path[length] == '/' || folder[length - 1] == '/');
}

char *path_checkout(const char *folder)
{
	for (const char *end = folder + strlen(folder); end && end > folder;
	     end = memrchr(folder, '/', (size_t)(end - folder))) {
		AUTO_FREE char *marker = memory_format("%.*s/.git", (int)(end - folder), folder);

		if (access(marker, F_OK) == 0)
			return memory_format("%.*s", (int)(end - folder), folder);
	}
	return memory_string(folder);
}

const char *path_below(const char *path, const char *folder)
{
	if (strcmp(path, folder) != 0 && !path_is_inside(path, folder))
		return NULL;
	path += strlen(folder);
	return path + (*path == '/');
}

uint32_t path_number(const char *name, const char *suffix)
{
	char *end;

	if (name[0] < '1' || name[0] > '9')
		return 0;

	unsigned long number = strtoul(name, &end, 10);

	return number <= UINT32_MAX && strcmp(end, suffix) == 0 ? (uint32_t)number : 0;
}

void path_normalize(char *path)
{
	char *end = path;

	if (path[0] != '/')
		return;
	for (const char *at = path; *at;) {
		size_t length = 1 + strcspn(at + 1, "/");

		if (length == 3 && strncmp(at, "/..", 3) == 0) {
			while (end > path && *--end != '/')
				;
		} else if (length > 2 || (length == 2 && at[1] != '.')) {
			end = (char *)memmove(end, at, length) + length;
		}
		at += length;
	}
	end[end == path] = '\0';
}
