#include "utils/record/datadir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/format/prefix.h"
#include "utils/format/proc.h"

#define OR_CHOOSE_ANOTHER ", or choose another directory with -d"

#define IN_USE "another xtrace is recording into %s; choose another directory with -d"

/* In the folder of a job: where a single earlier trace moves. */
#define SINGLE_OLD "single" LAYOUT_OLD

/* Room for the names of the run folder and of a file in it. */
#define NAME_ROOM 64

struct survey {
	bool remove;
	bool has_old; /* LAYOUT_OLD_NAME is there */
	bool has_live_rank;
	size_t entries;
	size_t ranks;	/* the entries that a job has left */
	char *stranger; /* the first path that is no part of a trace */
};

static bool is_trace_file(const char *name, bool in_run)
{
	if (strcmp(name, LAYOUT_STACK_SAMPLES) == 0)
		return true;
	if (!in_run)
		return strcmp(name, LAYOUT_HEADER) == 0 || strcmp(name, LAYOUT_EVENTS) == 0;
	return strcmp(name, LAYOUT_CONTROL) == 0 || strcmp(name, LAYOUT_NEW_EVENTS) == 0 ||
	       strcmp(name, LAYOUT_WARNINGS) == 0 || path_number(name, LAYOUT_LOG) ||
	       path_number(name, LAYOUT_RING) || path_number(name, LAYOUT_COPY) ||
	       path_number(name, LAYOUT_ANSWER);
}

/* A new volume has lost+found. NFS and FUSE rename a file that is removed while it is in use. */
static bool is_of_file_system(const char *name)
{
	return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
	       strcmp(name, "lost+found") == 0 || text_starts_with(name, ".nfs") ||
	       text_starts_with(name, ".fuse_hidden");
}

/* What follows the number in a name such as "rank-12.old", or NULL if it is of another form. */
static const char *parse_rank(const char *name, uint64_t *rank)
{
	if (!text_starts_with(name, DATADIR_RANK_PREFIX))
		return NULL;

	const char *digits = name + strlen(DATADIR_RANK_PREFIX), *end = digits;

	*rank = proc_number(&end);
	return end > digits ? end : NULL;
}

static bool is_of_job(const char *name)
{
	uint64_t rank;
	const char *rest = parse_rank(name, &rank);

	return rest ? !*rest || strcmp(rest, LAYOUT_OLD) == 0 : strcmp(name, SINGLE_OLD) == 0;
}

static bool is_recording(const char *path)
{
	AUTO_FREE char *header = memory_format("%s/" LAYOUT_HEADER, path);

	return file_is_locked(header);
}

/* Recurses into run folders, and into the ranks of a job. False if a folder cannot be read. */
static bool survey_folder(const char *folder, bool in_run, struct survey *survey)
{
	DIR *stream = opendir(folder);
	bool readable = stream != NULL;

	for (struct dirent *entry; readable && !survey->stranger && (entry = readdir(stream));) {
		const char *name = entry->d_name;
		struct stat status;

		if (is_of_file_system(name) ||
		    fstatat(dirfd(stream), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			continue;

		bool is_top_folder = S_ISDIR(status.st_mode) && !in_run;

		if (is_top_folder && strcmp(name, LAYOUT_OLD_NAME) == 0) {
			survey->has_old = true;
			continue;
		}

		AUTO_FREE char *path = memory_format("%s/%s", folder, name);
		bool is_run = is_top_folder && text_starts_with(name, LAYOUT_RUN_PREFIX);

		if (is_top_folder && is_of_job(name)) {
			struct survey inner = { .remove = survey->remove };

			readable = survey_folder(path, false, &inner);
			survey->stranger = inner.stranger;
			survey->has_live_rank |= is_recording(path);
			survey->ranks++;
		} else if (is_run) {
			readable = survey_folder(path, true, survey);
		} else if (!S_ISREG(status.st_mode) || !is_trace_file(name, in_run)) {
			survey->stranger = memory_string(path);
		}

		/* A trace that was removed while in use leaves only an empty run folder. */
		survey->entries += !is_run || !readable;
		if (survey->remove && !survey->stranger)
			remove(path);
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

/* Moves a trace's files into another folder, which it makes if need be. Sets errno. */
static bool move_contents(const char *from, const char *to)
{
	DIR *stream = mkdir(to, 0700) == 0 || errno == EEXIST ? opendir(from) : NULL;
	bool moved = stream != NULL;

	for (struct dirent *entry; moved && (entry = readdir(stream));) {
		if (is_of_file_system(entry->d_name) || strcmp(entry->d_name, LAYOUT_OLD_NAME) == 0)
			continue;

		AUTO_FREE char *source = memory_format("%s/%s", from, entry->d_name);
		AUTO_FREE char *target = memory_format("%s/%s", to, entry->d_name);

		/* overlayfs renames the files of a lower layer, but not its folders. */
		moved = rename(source, target) == 0 ||
			(errno == EXDEV && move_contents(source, target) && rmdir(source) == 0);
	}
	if (stream)
		closedir(stream);
	return moved;
}

static bool has_trace_header(const char *header)
{
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;

	return log_file_open(&file, header) && log_file_next(&file, &record) &&
	       record.type == LOG_TRACE;
}

/* Succeeds if the directory is missing, empty, a finished trace, or those of a job. */
static bool inspect(const char *path, struct survey *survey, struct error *error)
{
	AUTO_FREE char *header = memory_format("%s/" LAYOUT_HEADER, path);
	bool usable = false;

	if (!survey_folder(path, false, survey) && errno != ENOENT)
		error_set(error, "cannot use %s for a trace: %s%s", path, strerror(errno),
			  errno == EACCES && survey->entries ? "; it holds another user's" : "");
	else if (survey->stranger)
		error_set(error, "%s is not part of a trace; move it" OR_CHOOSE_ANOTHER,
			  survey->stranger);
	else if (survey->has_old && !survey->entries)
		error_set(error,
			  "%s" LAYOUT_OLD_INSIDE
			  " is not part of a trace; move it" OR_CHOOSE_ANOTHER,
			  path);
	else if (survey->entries > survey->ranks && !has_trace_header(header))
		error_set(error,
			  "%s holds files but no readable trace; remove it" OR_CHOOSE_ANOTHER,
			  path);
	else if (survey->has_live_rank || file_is_locked(header))
		error_set(error, IN_USE, path);
	else
		usable = true;
	free(survey->stranger);
	return usable;
}

/* Whether what is at `old`, if anything, is a trace that may be replaced. */
static bool may_replace(const char *old, struct error *error)
{
	struct stat status;

	if (lstat(old, &status) == 0 && S_ISLNK(status.st_mode))
		return error_set(error, "%s is a symbolic link; move it" OR_CHOOSE_ANOTHER, old);
	return inspect(old, &(struct survey){ 0 }, error);
}

/* To rename another user's directory would put ours in its place. The program runs in ".". */
static bool should_stay(const char *path)
{
	struct stat status;

	return stat(path, &status) != 0 || status.st_uid != geteuid() || path_is_same(path, ".");
}

/* Whether rename() failed only because of what is at the new name. */
static bool is_name_taken(int cause)
{
	return cause == ENOTEMPTY || cause == EEXIST || cause == ENOTDIR;
}

/* A mount point cannot be renamed, nor can a directory whose parent is not writable. */
static bool move_aside(struct datadir *datadir, const char *path, bool stays, struct error *error)
{
	char *old = datadir->old = memory_format("%s" LAYOUT_OLD, path);

	if (!stays && rename(path, old) == 0)
		return true;
	if (stays || !is_name_taken(errno)) {
		free(old);
		old = datadir->old = memory_format("%s" LAYOUT_OLD_INSIDE, path);
		datadir->was_there = true;
	}
	if (!may_replace(old, error))
		return false;

	/* On NFS and FUSE, a folder cannot be removed while a thread still maps a ring in it. */
	datadir->was_there |= !datadir_remove(old);
	if (datadir->was_there ? move_contents(path, old) : rename(path, old) == 0)
		return true;
	return error_set(error, "cannot move the earlier trace to %s: %s", old, strerror(errno));
}

static bool make_folders(struct datadir *datadir, const char *path, struct error *error)
{
	if ((mkdir(path, 0700) != 0 && errno != EEXIST) || !(datadir->path = realpath(path, NULL)))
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
	AUTO_FREE char *real = realpath(path, NULL);
	const char *target = real ? real : path;
	struct survey survey = { 0 };
	bool usable = inspect(target, &survey, error);

	datadir->was_there = real && !survey.entries;
	if (usable && survey.entries)
		usable = move_aside(datadir, target, survey.has_old || should_stay(target), error);
	return usable && make_folders(datadir, target, error);
}

/*
 * Ranks on several hosts share no lock that every file system has. But of those that try one
 * rename, only one succeeds, and that one does the rest. Returns the new path, malloc'd, or NULL.
 */
static char *win(const char *folder, const char *name)
{
	AUTO_FREE char *path = memory_format("%s/%s", folder, name);
	char *won = memory_format("%s/.%s" LAYOUT_OLD, folder, name);

	if (rename(path, won) == 0)
		return won;
	free(won);
	return NULL;
}

static void move_into(const char *folder, const char *name, const char *old)
{
	AUTO_FREE char *source = memory_format("%s/%s", folder, name);
	AUTO_FREE char *target = memory_format("%s/%s", old, name);

	rename(source, target);
}

static void retire_single(const char *folder)
{
	AUTO_FREE char *won = win(folder, LAYOUT_HEADER);
	AUTO_FREE char *old = memory_format("%s/" SINGLE_OLD, folder);
	AUTO_FREE char *header = memory_format("%s/" LAYOUT_HEADER, old);
	DIR *stream = won ? opendir(folder) : NULL;

	if (!stream)
		return;
	datadir_remove(old);
	mkdir(old, 0700);
	for (struct dirent *entry; (entry = readdir(stream));)
		if (is_trace_file(entry->d_name, false) ||
		    fnmatch(LAYOUT_RUN_PREFIX "??????", entry->d_name, 0) == 0)
			move_into(folder, entry->d_name, old);
	closedir(stream);
	rename(won, header);
}

static void retire_rank(const char *folder, const char *name)
{
	AUTO_FREE char *path = memory_format("%s/%s", folder, name);
	AUTO_FREE char *header = memory_format("%s/" LAYOUT_HEADER, path);
	AUTO_FREE char *old = memory_format("%s" LAYOUT_OLD, path);
	AUTO_FREE char *won =
		has_trace_header(header) && !file_is_locked(header) ? win(folder, name) : NULL;

	if (!won)
		return;
	datadir_remove(old);
	rename(won, old);
}

bool datadir_clear_for_job(const char *folder, uint32_t size, struct error *error)
{
	AUTO_FREE char *header = memory_format("%s/" LAYOUT_HEADER, folder);
	uint64_t rank;

	if (file_is_locked(header))
		return error_set(error, IN_USE, folder);
	if (has_trace_header(header))
		retire_single(folder);

	DIR *stream = opendir(folder);

	if (!stream)
		return error_set(error, "cannot use %s for a trace: %s", folder, strerror(errno));
	for (struct dirent *entry; (entry = readdir(stream));) {
		const char *rest = parse_rank(entry->d_name, &rank);

		if (rest && !*rest && rank >= size)
			retire_rank(folder, entry->d_name);
	}
	closedir(stream);
	return true;
}

static bool is_coherent(int fd, volatile uint8_t *mapping)
{
	uint8_t first = mapping[0], changed = (uint8_t)~first, seen = first;

	mapping[0] = changed;
	file_read_at(fd, &seen, 1, 0);
	mapping[0] = first;
	return seen == changed;
}

void *datadir_share(const char *path, const void *data, size_t size, struct error *error)
{
	/* Not O_TRUNC, after which ext4 writes the file to the disk at once. */
	AUTO_CLOSE int fd = file_open(path, O_RDWR | O_CREAT);

	if (fd < 0 || !file_write(fd, data, size)) {
		error_set(error, "cannot create %s: %s", path, strerror(errno));
		return NULL;
	}

	void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (shared != MAP_FAILED && is_coherent(fd, shared))
		return shared;
	error_set(error,
		  "the file system of %s cannot share files through memory (%s); choose "
		  "another directory with -d, and copy the trace afterwards",
		  path, shared == MAP_FAILED ? strerror(errno) : "reads miss the changes");
	if (shared != MAP_FAILED)
		munmap(shared, size);
	return NULL;
}

/* Some network file systems count no links at all. */
bool datadir_is_deleted(const struct datadir *datadir, int header)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_HEADER, datadir->path);
	struct stat own, named;

	return fstat(header, &own) == 0 && !own.st_nlink &&
	       (stat(path, &named) != 0 || named.st_ino != own.st_ino);
}

bool datadir_is_exposed(const struct datadir *datadir, int header)
{
	struct stat file, folder;

	return fstat(header, &file) == 0 && (file.st_mode & (S_IRGRP | S_IROTH)) &&
	       stat(datadir->path, &folder) == 0 && (folder.st_mode & (S_IXGRP | S_IXOTH));
}

void datadir_undo(const struct datadir *datadir)
{
	if (datadir->was_there) {
		remove_contents(datadir->path);
		if (datadir->old && move_contents(datadir->old, datadir->path))
			rmdir(datadir->old);
	} else if (datadir_remove(datadir->path) && datadir->old) {
		rename(datadir->old, datadir->path);
	}
}

void datadir_free(struct datadir *datadir)
{
	free(datadir->path);
	free(datadir->run);
	free(datadir->old);
}

char *datadir_make_sibling(const char *directory)
{
	int length = (int)strlen(directory);

	while (length > 1 && directory[length - 1] == '/')
		length--;

	/* Added to "." or "..", a number would make a name inside the directory. */
	AUTO_FREE char *stem = length && directory[length - 1] == '.'
				       ? realpath(directory, NULL)
				       : memory_format("%.*s", length, directory);

	for (unsigned number = 1; stem; number++) {
		char *path = memory_format("%s.%u", stem, number);

		if (mkdir(path, 0700) == 0)
			return path;
		free(path);
		if (errno != EEXIST)
			break;
	}
	return NULL;
}
