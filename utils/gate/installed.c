#include "utils/gate/installed.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "utils/base/file.h"
#include "utils/base/map.h"

#define METADATA_FOLDERS "@(*.dist-info|*.egg-info|EGG-INFO)"
#define ENVIRONMENT_FOLDER "/lib?(64)/python*/site-packages"

/* The name and the version come first in the metadata, and a namespace's __init__.py is short. */
#define START_SIZE 2048

struct distribution {
	const char *name;
	const char *version;
	uint64_t since;
	char *files;	   /* its RECORD after a newline, or NULL */
	struct intern top; /* its outermost modules */
};

/* A folder that may be on Python's path. */
struct folder {
	const char *path;
	uint64_t changed;
	ARRAY(struct distribution) distributions;
};

static struct cache {
	MAP(struct folder) folders;
	MAP(struct installed) files; /* without a module where nothing was found */
	struct intern strings;
} cache;

/* Unlike a file's mtime, this is never copied from an archive. 0 if there is no such file. */
static uint64_t changed_at(const char *path, int (*get_status)(const char *, struct stat *))
{
	struct stat status;

	if (get_status(path, &status) != 0)
		return 0;
	return (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec;
}

/* After a newline, so that every line has one before it. Malloc'd, or NULL. */
static char *read_lines(const char *folder, const char *name)
{
	AUTO_FREE char *path = memory_format("%s/%s", folder, name);
	size_t size;
	AUTO_FREE char *text = file_read(path, &size);

	return text ? memory_format("\n%.*s", (int)size, text) : NULL;
}

static bool read_start(const char *folder, const char *name, char text[START_SIZE])
{
	AUTO_FREE char *path = memory_format("%s%s", folder, name);
	ssize_t size = file_read_start(path, text, START_SIZE - 1);

	text[MAX(size, 0)] = '\0';
	return size >= 0;
}

static const char *find_field(const char *metadata, const char *start)
{
	const char *line = strstr(metadata, start);

	if (!line)
		return NULL;
	line += strlen(start);

	size_t length = strcspn(line, "\r\n");
	AUTO_FREE char *value = memory_check(strndup(line, length));

	return length && line[length] ? intern_string(&cache.strings, value) : NULL;
}

static void add_distribution(struct folder *folder, const char *path)
{
	char metadata[START_SIZE];

	/* An .egg-info may be the file itself. */
	if (!read_start(path, "/METADATA", metadata) && !read_start(path, "/PKG-INFO", metadata))
		read_start(path, "", metadata);

	struct distribution found = {
		.name = find_field(metadata, "\nName: "),
		.version = find_field(metadata, "\nVersion: "),
		.since = changed_at(path, stat),
	};

	if (!found.name || !found.version)
		return;
	found.files = read_lines(path, "RECORD");

	AUTO_FREE char *listed = found.files ? NULL : read_lines(path, "top_level.txt");

	for (const char *line = found.files ? found.files : listed; line;
	     line = strchr(line + 1, '\n'))
		intern_add(&found.top, line + 1, strcspn(line + 1, "./,\r\n"));
	*array_add(&folder->distributions) = found;
}

static const struct folder *open_folder(const char *path, size_t length)
{
	struct folder *folder = map_at(&cache.folders, path, length);

	if (folder->path)
		return folder;
	folder->path = array_last(&cache.folders.keys.keys)->bytes;
	folder->changed = changed_at(folder->path, stat);

	DIR *entries = opendir(folder->path);

	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		if (fnmatch(METADATA_FOLDERS, entry->d_name, FNM_EXTMATCH) == 0) {
			AUTO_FREE char *info = memory_format("%s/%s", folder->path, entry->d_name);

			add_distribution(folder, info);
		}
	}
	if (entries)
		closedir(entries);
	return folder;
}

static bool lists(const struct distribution *distribution, const char *file, size_t length,
		  const char *more)
{
	AUTO_FREE char *line = memory_format("\n%.*s%s,", (int)length, file, more);

	return strstr(distribution->files, line) != NULL;
}

/* Whether the first bytes of `file` name a package, and not one that distributions share. */
static bool is_whole_package(const struct folder *folder, const char *file, size_t length)
{
	AUTO_FREE char *package = memory_format("%s/%.*s", folder->path, (int)length, file);
	char text[START_SIZE];

	return read_start(package, "/__init__.py", text) && !strstr(text, "extend_path(") &&
	       !strstr(text, "declare_namespace(");
}

/* As lazr.uri is after lazr/uri/, or typing-extensions after typing_extensions.py. */
static bool is_named_after(const char *name, const char *file)
{
	for (; *name; name++, file++)
		if (strchr("-_.", *name)
			    ? !*file || !strchr("_/", *file)
			    : tolower((unsigned char)*name) != tolower((unsigned char)*file))
			return false;
	return *file == '/' || *file == '.';
}

/* Debian's packages, and those from before wheels, have no list of their files. */
enum claim {
	CLAIM_NONE,
	CLAIM_BY_TOP,
	CLAIM_BY_NAME,
	CLAIM_BY_LIST
};

static enum claim claim_of(const struct folder *folder, const struct distribution *distribution,
			   const char *file)
{
	size_t top = strcspn(file, "./");
	bool has_top = intern_find(&distribution->top, file, top) != INTERN_ABSENT;

	if (distribution->files)
		return has_top && lists(distribution, file, strlen(file), "") ? CLAIM_BY_LIST
									      : CLAIM_NONE;
	if ((has_top || !distribution->top.keys.count) && is_named_after(distribution->name, file))
		return CLAIM_BY_NAME;
	return has_top && (file[top] != '/' || is_whole_package(folder, file, top)) ? CLAIM_BY_TOP
										    : CLAIM_NONE;
}

static const struct distribution *find_owner(const struct folder *folder, const char *file)
{
	const struct distribution *owner = NULL;
	enum claim best = CLAIM_NONE;

	array_for_each(distribution, &folder->distributions) {
		enum claim claim = claim_of(folder, distribution, file);

		if (claim > best)
			owner = distribution;
		else if (claim == best && owner &&
			 (owner->name != distribution->name ||
			  owner->version != distribution->version))
			owner = NULL;
		best = MAX(best, claim);
	}
	return owner;
}

static const char *find_module(const struct folder *folder, const struct distribution *owner,
			       const char *file)
{
	size_t length = 0;

	do
		length += strcspn(file + length + 1, "/") + 1;
	while (file[length] && !((!owner->files || lists(owner, file, length, "/__init__.py")) &&
				 is_whole_package(folder, file, length)));
	if (!file[length])
		length = (size_t)(strchrnul(path_base(file), '.') - file);

	AUTO_FREE char *module = memory_check(strndup(file, length));

	for (char *slash = module; (slash = strchr(slash, '/'));)
		*slash = '.';
	return intern_string(&cache.strings, module);
}

/* A whole virtual environment can be moved into place, or a link aimed at it. */
static uint64_t environment_since(const char *folder)
{
	for (const char *at = folder; (at = strchr(at, '/')); at++) {
		if (fnmatch(ENVIRONMENT_FOLDER, at, FNM_EXTMATCH | FNM_PATHNAME) == 0) {
			AUTO_FREE char *prefix =
				memory_check(strndup(folder, (size_t)(at - folder)));
			struct stat status;

			if (lstat(prefix, &status) != 0)
				return 0;
			/* A folder whose entries have changed has a new mtime too. */
			if (S_ISLNK(status.st_mode) ||
			    memcmp(&status.st_ctim, &status.st_mtim, sizeof(status.st_ctim)) != 0)
				return changed_at(prefix, lstat);
		}
	}
	return 0;
}

/* From the top, since a package may carry copies of others, and is what gets upgraded. */
static struct installed search(const char *path)
{
	const char *packages = strstr(path, "/site-packages/");

	for (const char *slash = packages ? packages : path;
	     (slash = strchr(slash + 1, '/')) && slash[1];) {
		const struct folder *folder = open_folder(path, (size_t)(slash - path));
		const struct distribution *owner = find_owner(folder, slash + 1);

		if (owner) {
			uint64_t moved = environment_since(folder->path);

			return (struct installed){ find_module(folder, owner, slash + 1),
						   owner->name, owner->version,
						   MAX(owner->since, moved) };
		}
	}
	return (struct installed){ 0 };
}

const struct installed *installed_find(const char *path)
{
	size_t known = cache.files.count;
	struct installed *found = map_at(&cache.files, path, strlen(path));

	if (cache.files.count > known)
		*found = search(path);
	return found->module ? found : NULL;
}

void installed_refresh(void)
{
	bool has_changed = false;

	array_for_each(folder, &cache.folders)
		has_changed |= folder->distributions.count &&
			       folder->changed != changed_at(folder->path, stat);
	if (!has_changed)
		return;
	array_for_each(folder, &cache.folders) {
		array_for_each(distribution, &folder->distributions) {
			free(distribution->files);
			intern_free(&distribution->top);
		}
		free(folder->distributions.items);
	}
	map_free(&cache.folders);
	map_free(&cache.files);
	intern_free(&cache.strings);
	cache = (struct cache){ 0 };
}
