#include "utils/symbols/cython_source.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/search.h"

#define MARKER "/* \""

/* Cython names a file from where it ran, or from the top of the file's package. */
static const char *find_source(struct cython_sources *sources, const char *name, const char *c_file,
			       const char *folder)
{
	AUTO_FREE char *beside =
		memory_format("%.*s%s", (int)(path_base(c_file) - c_file), c_file, path_base(name));
	AUTO_FREE char *below = memory_format("%s/%s", folder, name);
	char *path = access(beside, F_OK) == 0 ? beside : access(below, F_OK) == 0 ? below : NULL;

	if (!path || name[0] == '/')
		return intern_string(&sources->paths, name);
	path_normalize(path);
	return intern_string(&sources->paths, path);
}

/* Cuts the line of C so that it ends with the file's name. NULL unless it is a marker. */
static const char *parse_marker(char *text, unsigned *line)
{
	text += strspn(text, " ");

	char *end = strncmp(text, MARKER, strlen(MARKER)) == 0 ? strstr(text, "\":") : NULL;

	if (!end || end < text + strlen(MARKER))
		return NULL;
	*end = '\0';
	*line = (unsigned)strtoul(end + 2, NULL, 10);
	return text + strlen(MARKER);
}

static cython_marker_array read_markers(struct cython_sources *sources, const char *c_file,
					const char *folder, time_t built)
{
	AUTO_FREE_MAP MAP(const char *) paths = { 0 }; /* by Cython's name for the file */
	cython_marker_array markers = { 0 };
	struct stat status;
	size_t size;
	AUTO_FREE char *bytes = stat(c_file, &status) == 0 && status.st_mtime <= built
					? file_read(c_file, &size)
					: NULL;
	char *at = bytes, *end;

	for (uint64_t c_line = 1; at && (end = memchr(at, '\n', size - (size_t)(at - bytes)));
	     c_line++, at = end + 1) {
		unsigned line;

		*end = '\0';

		const char *name = parse_marker(at, &line);
		const char **path = name ? map_at(&paths, name, strlen(name)) : NULL;

		if (path && !*path)
			*path = find_source(sources, name, c_file, folder);
		if (path)
			*array_add(&markers) = (struct cython_marker){ c_line, { *path, line } };
	}
	return markers;
}

bool cython_source_find(struct cython_sources *sources, struct source_line *place,
			const char *folder, time_t built)
{
	size_t length = strlen(place->file);

	if (fnmatch("*.@(pyx|pxd|pxi|py)", place->file, FNM_EXTMATCH) == 0)
		return true;
	if (!map_find(&sources->markers, place->file, length))
		*map_at(&sources->markers, place->file, length) =
			read_markers(sources, place->file, folder, built);

	const cython_marker_array *markers = map_at(&sources->markers, place->file, length);
	size_t after = search_first(i, 0, markers->count, markers->items[i].start > place->line);

	if (after)
		*place = markers->items[after - 1].source;
	return after > 0;
}

void cython_sources_free(struct cython_sources *sources)
{
	array_for_each(markers, &sources->markers)
		free(markers->items);
	map_free(&sources->markers);
	intern_free(&sources->paths);
}
