/* The names that a process's compiler gives its code in /tmp/perf-PID.map. */
#pragma once

#include "utils/sampling/objects.h"

struct perf_map_entry {
	uint64_t start;
	uint64_t end;
	const char *name;
};

/* Starts zeroed. */
struct perf_map {
	int fd;
	bool is_open;
	uint64_t read_size;
	size_t indexed; /* how many numbers `blocks` holds */
	struct intern names;
	ARRAY(struct perf_map_entry) entries;
	MAP(number_array) blocks; /* the entries that touch each, by its number */
};

/* Reads what has been added. A file from before `born`, in seconds since 1970, is another's. */
void perf_map_update(struct perf_map *map, uint32_t pid, uint32_t inner_pid, time_t born);

/* The latest name for the address, or NULL. */
const char *perf_map_find(const struct perf_map *map, uint64_t address);

void perf_map_free(struct perf_map *map);
