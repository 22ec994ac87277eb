#include "libmcount/code/table.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "libmcount/code/helper.h"
#include "libmcount/code/origin.h"
#include "utils/format/checksum.h"

/* Returns the malloc'd path of the module's table in the cache, or NULL. */
static char *cached_path(const struct module *module)
{
	const char *folder = control_string(recording.control, CONTROL_CACHE, NULL);
	uint64_t key = checksum_bytes(module->fingerprint, module->path, strlen(module->path));
	char *path;

	return folder && asprintf(&path, "%s/%016" PRIx64 ".callables", folder, key) >= 0 ? path
											  : NULL;
}

/* Reads the file rather than mapping it, so that later changes to it cannot reach the program. */
static bool read_cached(const char *path, uint64_t stamp, struct patch_file *file)
{
	long fd = sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status = { 0 };

	if (fd < 0)
		return false;

	bool usable =
		sys(fstat, fd, &status) == 0 && patch_is_private(&status, (uid_t)sys(geteuid));
	size_t size = (size_t)status.st_size;
	struct patch_header *header = usable ? sys_map(size) : NULL;

	usable = header && sys(read, fd, header, size) == status.st_size &&
		 header->stamp == stamp && patch_file_open(file, header, size);
	if (header && !usable)
		sys(munmap, header, size);
	sys(close, fd);
	return usable;
}

bool table_load(struct module *module, bool is_interpreter)
{
	struct patch_file *file = &module->callables.file;

	if (module->callables.tried)
		return file->header != NULL;
	module->callables.tried = true;

	AUTO_FREE char *path =
		recording.control && !recording_is_attached() ? cached_path(module) : NULL;
	struct stat status = { 0 };

	if (!path || !origin_stat(module, &status) ||
	    !read_cached(path, patch_stamp(&status, is_interpreter), file)) {
		const struct helper_question question = {
			.command = "callables",
			.roles = is_interpreter ? "i" : "-",
			.copy = path,
			.is_hurried = recording_is_attached(),
			.loss = "cannot analyse a binary, so Python's calls to its functions are "
				"left out",
		};
		struct helper_answer answer = helper_ask(module, &question);

		if (!patch_file_open(file, answer.data, answer.size))
			process_lasting_gap(answer.reason, answer.error, REPLAY_ALWAYS);
	}
	return file->header != NULL;
}
