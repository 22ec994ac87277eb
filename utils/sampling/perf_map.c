#include "utils/sampling/perf_map.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"

#define BLOCK_SIZE ((uint64_t)16 << 10)
#define MAX_FUNCTION_SIZE ((uint64_t)16 << 20)
#define MAX_FILE_SIZE ((uint64_t)256 << 20)
#define MAX_INDEXED (1u << 22)
#define MAX_NAME 1024

/* Anybody can write in /tmp, so the file must be this user's or the process's owner's. */
static int open_map(uint32_t pid, uint32_t inner_pid, time_t born)
{
	AUTO_FREE char *root = memory_format("/proc/%u/root", pid);
	AUTO_FREE char *folder = memory_format("/proc/%u", pid);
	AUTO_FREE char *path =
		memory_format("%s/tmp/perf-%u.map", access(root, F_OK) == 0 ? root : "", inner_pid);
	int fd = file_open(path, O_RDONLY | O_NOFOLLOW);
	struct stat file, process;

	if (fd < 0 || (fstat(fd, &file) == 0 && file.st_mtime >= born &&
		       (file.st_uid == geteuid() ||
			(stat(folder, &process) == 0 && file.st_uid == process.st_uid))))
		return fd;
	close(fd);
	return -1;
}

/* A line is "START SIZE name", with the numbers in hexadecimal. */
static void add_line(struct perf_map *map, char *line)
{
	uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);

	line += strspn(line, " \t");
	line[MIN(strcspn(line, "\r"), MAX_NAME)] = '\0';
	if (!*line || !size || size > MAX_FUNCTION_SIZE || start + size < start)
		return;
	for (uint64_t block = start / BLOCK_SIZE;
	     block <= (start + size - 1) / BLOCK_SIZE && map->indexed < MAX_INDEXED; block++) {
		number_array *entries = map_at(&map->blocks, &block, sizeof(block));

		*array_add(entries) = (uint32_t)map->entries.count;
		map->indexed++;
	}
	*array_add(&map->entries) =
		(struct perf_map_entry){ start, start + size, intern_string(&map->names, line) };
}

void perf_map_update(struct perf_map *map, uint32_t pid, uint32_t inner_pid, time_t born)
{
	struct stat status;

	if (!map->is_open)
		map->is_open = (map->fd = open_map(pid, inner_pid, born)) >= 0;
	if (!map->is_open || fstat(map->fd, &status) != 0 ||
	    MIN((uint64_t)status.st_size, MAX_FILE_SIZE) <= map->read_size)
		return;

	size_t size = MIN((uint64_t)status.st_size, MAX_FILE_SIZE) - map->read_size;
	AUTO_FREE char *text = memory_resize(NULL, size, 1);
	char *line = text;

	if (!file_read_at(map->fd, text, size, map->read_size))
		return;

	/* The last line may still be unfinished. */
	for (char *end; (end = memchr(line, '\n', size - (size_t)(line - text))); line = end + 1) {
		*end = '\0';
		add_line(map, line);
	}
	map->read_size += (uint64_t)(line - text);
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
	uint64_t block = address / BLOCK_SIZE;
	const number_array *entries = map_find(&map->blocks, &block, sizeof(block));

	for (size_t i = entries ? entries->count : 0; i--;) {
		const struct perf_map_entry *entry = &map->entries.items[entries->items[i]];

		if (entry->start <= address && address < entry->end)
			return entry->name;
	}
	return NULL;
}

void perf_map_free(struct perf_map *map)
{
	if (map->is_open)
		close(map->fd);
	array_for_each(entries, &map->blocks)
		free(entries->items);
	map_free(&map->blocks);
	intern_free(&map->names);
	free(map->entries.items);
}
