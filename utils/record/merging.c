#include "utils/record/merging.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/record/datadir.h"

#define COPY_STEP (1u << 30)

static bool copy_file(const char *from, const char *to)
{
	AUTO_CLOSE int source = file_open(from, O_RDONLY);
	AUTO_CLOSE int target = source < 0 ? -1 : file_open(to, O_WRONLY | O_CREAT | O_EXCL);
	ssize_t copied = target < 0 ? -1 : 1;

	while (copied > 0)
		copied = sendfile(target, source, NULL, COPY_STEP);
	return copied == 0;
}

/* With its run folder, but without an earlier trace that it may hold. */
static bool copy_folder(const char *from, const char *to, struct error *error)
{
	DIR *stream = mkdir(to, 0700) == 0 ? opendir(from) : NULL;
	bool is_copied =
		stream || error_set(error, "cannot copy %s to %s: %s", from, to, strerror(errno));

	for (struct dirent *entry; is_copied && stream && (entry = readdir(stream));) {
		AUTO_FREE char *source = memory_format("%s/%s", from, entry->d_name);
		AUTO_FREE char *target = memory_format("%s/%s", to, entry->d_name);
		struct stat status = { 0 };

		lstat(source, &status);
		if (S_ISLNK(status.st_mode))
			is_copied = error_set(error,
					      "%s is a symbolic link, so the copy would not stand "
					      "alone; put the file itself there",
					      source);
		else if (S_ISDIR(status.st_mode) &&
			 strncmp(entry->d_name, LAYOUT_RUN_PREFIX, strlen(LAYOUT_RUN_PREFIX)) == 0)
			is_copied = copy_folder(source, target, error);
		else if (S_ISREG(status.st_mode) && !copy_file(source, target))
			is_copied = error_set(error, "cannot copy %s to %s: %s", source, target,
					      strerror(errno));
	}
	if (stream)
		closedir(stream);
	return is_copied;
}

static bool is_empty(const char *folder)
{
	DIR *stream = opendir(folder);
	size_t entries = 0;

	while (stream && entries <= 2 && readdir(stream))
		entries++;
	return stream && closedir(stream) == 0 && entries <= 2;
}

static char *place_of(const char *folder, size_t index)
{
	return memory_format("%s/trace-%zu", folder, index);
}

bool merging_write(const char *folder, const string_array *directories, const char *offsets,
		   struct error *error)
{
	bool is_new = mkdir(folder, 0700) == 0;

	if (!is_new && errno != EEXIST)
		return error_set(error, "cannot create %s: %s", folder, strerror(errno));
	if (!is_new && !is_empty(folder))
		return error_set(error, "%s is there already; give a new folder, or an empty one",
				 folder);

	AUTO_FREE char *path = memory_format("%s/" LAYOUT_CLOCK_OFFSETS, folder);
	bool is_written = !offsets || file_create(path, offsets, strlen(offsets)) ||
			  error_set(error, "cannot write %s: %s", path, strerror(errno));
	size_t begun = 0;

	for (; is_written && begun < directories->count; begun++) {
		AUTO_FREE char *place = place_of(folder, begun);

		is_written = copy_folder(directories->items[begun], place, error);
	}
	if (is_written)
		return true;
	while (begun--) {
		AUTO_FREE char *place = place_of(folder, begun);

		datadir_remove(place);
	}
	unlink(path);
	if (is_new)
		rmdir(folder);
	return false;
}
