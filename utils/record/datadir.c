#include "utils/record/datadir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/array.h"
#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"

/* Room for the names of the run folder and of a file in it. */
#define NAME_ROOM 64

struct survey {
	bool remove;
	size_t entries;
	char *stranger; /* the first path that is no part of a trace */
};

static bool is_trace_file(const char *name, bool in_run)
{
	if (!in_run)
		return strcmp(name, LAYOUT_HEADER) == 0 || strcmp(name, LAYOUT_EVENTS) == 0;
	return strcmp(name, LAYOUT_CONTROL) == 0 || strcmp(name, LAYOUT_NEW_EVENTS) == 0 ||
	       path_number(name, LAYOUT_LOG) || path_number(name, LAYOUT_RING) ||
	       path_number(name, LAYOUT_ANSWER);
}

/* Recurses once, into run folders. False if a folder cannot be read. */
static bool survey_folder(const char *folder, bool in_run, struct survey *survey)
{
	DIR *stream = opendir(folder);
	bool readable = stream != NULL;

	for (struct dirent *entry; readable && !survey->stranger && (entry = readdir(stream));) {
		const char *name = entry->d_name;
		struct stat status;

		if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
		    fstatat(dirfd(stream), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			continue;

		char *path = memory_format("%s/%s", folder, name);

		survey->entries++;
		if (S_ISDIR(status.st_mode) && !in_run &&
		    strncmp(name, LAYOUT_RUN_PREFIX, strlen(LAYOUT_RUN_PREFIX)) == 0)
			readable = survey_folder(path, true, survey);
		else if (!S_ISREG(status.st_mode) || !is_trace_file(name, in_run))
			survey->stranger = memory_string(path);
		if (survey->remove && !survey->stranger)
			remove(path);
		free(path);
	}
	if (stream)
		closedir(stream);
	return readable;
}

static void remove_contents(const char *path)
{
	struct survey survey = { .remove = true };

	survey_folder(path, false, &survey);
	free(survey.stranger);
}

bool datadir_remove(const char *path)
{
	remove_contents(path);
	return rmdir(path) == 0 || errno == ENOENT;
}

static bool has_trace_header(const char *header)
{
	struct log_file file;
	struct log_record record;
	bool found = log_file_open(&file, header) && log_file_next(&file, &record) &&
		     record.type == LOG_TRACE;

	log_file_close(&file);
	return found;
}

/* Succeeds if the directory is missing, empty, or a finished trace. */
static bool inspect(const char *path, bool *holds_trace, struct error *error)
{
	struct survey survey = { 0 };
	char *header = memory_format("%s/" LAYOUT_HEADER, path);
	bool usable = false;

	if (!survey_folder(path, false, &survey) && errno != ENOENT)
		error_set(error, "cannot use %s for a trace: %s", path, strerror(errno));
	else if (survey.stranger)
		error_set(error,
			  "%s is not part of a trace; move it, or choose another directory with -d",
			  survey.stranger);
	else if (survey.entries && !has_trace_header(header))
		error_set(error,
			  "%s holds files but no readable trace; remove it, or choose another "
			  "directory with -d",
			  path);
	else if (file_is_locked(header))
		error_set(error,
			  "another xtrace is recording into %s; choose another directory with -d",
			  path);
	else
		usable = true;
	*holds_trace = survey.entries > 0;
	free(survey.stranger);
	free(header);
	return usable;
}

static bool move_aside(const char *path, struct error *error)
{
	char *old = memory_format("%s" LAYOUT_OLD, path);
	struct stat status;
	bool holds_trace, moved = false;

	if (lstat(old, &status) == 0 && S_ISLNK(status.st_mode))
		error_set(error,
			  "%s is a symbolic link; move it, or choose another directory with -d",
			  old);
	else if (inspect(old, &holds_trace, error))
		moved = (datadir_remove(old) && rename(path, old) == 0) ||
			error_set(error, "cannot move the earlier trace to %s: %s", old,
				  strerror(errno));
	free(old);
	return moved;
}

static bool make_folders(struct datadir *datadir, const char *path, struct error *error)
{
	if ((mkdir(path, 0700) != 0 && errno != EEXIST) || chmod(path, 0700) != 0 ||
	    !(datadir->path = realpath(path, NULL)))
		return error_set(error, "cannot create %s: %s", path, strerror(errno));
	if (strlen(datadir->path) >= PATH_MAX - NAME_ROOM)
		return error_set(error, "the data directory's path is too long");
	datadir->run = memory_format("%s/" LAYOUT_RUN_PREFIX "XXXXXX", datadir->path);
	return mkdtemp(datadir->run) ||
	       error_set(error, "cannot write in %s: %s", path, strerror(errno));
}

bool datadir_create(struct datadir *datadir, const char *path, struct error *error)
{
	/* Following links, and dropping a last slash, puts PATH.old beside the real directory. */
	char *real = realpath(path, NULL);
	const char *target = real ? real : path;
	bool created = inspect(target, &datadir->held_trace, error) &&
		       (!datadir->held_trace || move_aside(target, error)) &&
		       make_folders(datadir, target, error);

	datadir->was_empty = real && !datadir->held_trace;

	free(real);
	return created;
}

void datadir_undo(const struct datadir *datadir)
{
	char *old = memory_format("%s" LAYOUT_OLD, datadir->path);

	if (datadir->was_empty)
		remove_contents(datadir->path);
	else if (datadir_remove(datadir->path) && datadir->held_trace)
		rename(old, datadir->path);
	free(old);
}

void datadir_free(struct datadir *datadir)
{
	free(datadir->path);
	free(datadir->run);
}
