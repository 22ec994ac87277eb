/* Which Python distribution has installed a file, going by the .dist-info or .egg-info beside it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct installed {
	const char
		*module; /* the outermost package of the file that is this distribution's alone */
	const char *name;
	const char *version;
	uint64_t since; /* when it was put there, in nanoseconds since 1970 */
};

/*
 * NULL if no distribution has the file, or if two claim it. The path is absolute. What is read
 * stays in a cache for the whole process, which only one thread may use. The result lasts until
 * the next call.
 */
const struct installed *installed_find(const char *path);

/* Empties the cache if a distribution has come or gone. It costs a stat() for each environment. */
void installed_refresh(void);
