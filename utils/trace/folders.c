#include "utils/trace/folders.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "utils/format/layout.h"

#define MAX_LEVELS 3

static bool has_file(const char *folder, const char *name)
{
	AUTO_FREE char *path = memory_format("%s/%s", folder, name);
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool folder_is_trace(const char *path)
{
	return has_file(path, LAYOUT_HEADER) || has_file(path, LAYOUT_EVENTS) ||
	       has_file(path, LAYOUT_FAILURE);
}

static int may_have_traces(const struct dirent *entry)
{
	return entry->d_type != DT_REG && entry->d_name[0] != '.' &&
	       strcmp(entry->d_name, LAYOUT_OLD_NAME) != 0 &&
	       fnmatch("*" LAYOUT_OLD, entry->d_name, 0) != 0;
}

static void search(const char *folder, unsigned levels, string_array *paths, struct intern *strings)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, may_have_traces, versionsort);
	const char *slash = *folder && folder[strlen(folder) - 1] == '/' ? "" : "/";

	for (int i = 0; i < count; i++) {
		AUTO_FREE char *path = memory_format("%s%s%s", folder, slash, entries[i]->d_name);

		if (folder_is_trace(path))
			*array_add(paths) = intern_string(strings, path);
		else if (levels > 1)
			search(path, levels - 1, paths, strings);
		free(entries[i]);
	}
}

void folder_find_traces(const char *folder, string_array *paths, struct intern *strings)
{
	search(folder, MAX_LEVELS, paths, strings);
}
