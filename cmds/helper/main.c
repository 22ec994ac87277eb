/*
 * xtrace-helper does for the runtime what needs libraries that must stay out of the traced program.
 * It inherits the files that utils/format/helper.h lists. PATH is only the binary's name: the
 * process may see other files than the helper does.
 *
 *     xtrace-helper match PATH
 *
 * answers with the functions that the recording's patterns select, as a struct match_file.
 *
 *     xtrace-helper patch PATH ROLES
 *
 * answers with the patches that the recording asks for. ROLES has an x if the binary is the
 * executable, and an i if it is a Python interpreter.
 *
 *     xtrace-helper callables PATH ROLES [COPY]
 *
 * answers with the table of callables, and keeps a COPY for next time.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cmds/helper/match.h"
#include "utils/base/error.h"
#include "utils/base/file.h"
#include "utils/format/helper.h"
#include "utils/patch/cache.h"
#include "utils/patch/callables.h"
#include "utils/patch/choose.h"
#include "utils/symbols/binary.h"

static void *match(const struct control *control, const char *path, size_t *size)
{
	struct binary *binary = binary_open(HELPER_BINARY, path);
	void *answer = binary ? match_make(control, binary, size) : NULL;

	binary_close(binary);
	return answer;
}

static void *analyse(struct control *control, bool callables, const struct patch_subject *subject,
		     size_t *size)
{
	const char *cache = control_string(control, CONTROL_CACHE, NULL);
	AUTO(image_close) struct image image = { 0 };
	AUTO_FREE plan_t plan = { 0 };
	struct stat status = { 0 };

	if (!image_open(&image, HELPER_BINARY))
		return NULL;
	if (!cache_load(cache, &image, &plan)) {
		control->analyses++;
		plan_make(&plan, &image);
		control->analyses--;

		/* A table is cached itself, so its plan need not be. */
		if (!callables)
			cache_store(cache, &image, &plan);
	}
	if (callables) {
		fstat(HELPER_BINARY, &status);
		return callables_make(&image, &plan, subject->is_interpreter,
				      patch_stamp(&status, subject->is_interpreter), size);
	}

	struct binary *binary = binary_open(HELPER_BINARY, subject->path);
	void *answer =
		binary ? choose_patches(control, subject, &image, binary, &plan, size) : NULL;

	binary_close(binary);
	return answer;
}

/* The table that an earlier run has left, if it is of the binary as that is now. */
static void *read_copy(const char *copy, bool is_interpreter, size_t *size)
{
	struct stat own, binary;
	struct patch_file file;

	if (!copy || lstat(copy, &own) != 0 || !patch_is_private(&own, geteuid()) ||
	    fstat(HELPER_BINARY, &binary) != 0)
		return NULL;

	void *table = file_read(copy, size);

	if (table && patch_file_open(&file, table, *size) &&
	    file.header->stamp == patch_stamp(&binary, is_interpreter))
		return table;
	free(table);
	return NULL;
}

/* The file may hold a warning from the loader, or the first part of an answer. */
static bool empty_answer(void)
{
	return ftruncate(HELPER_ANSWER, 0) == 0 && lseek(HELPER_ANSWER, 0, SEEK_SET) == 0;
}

/* `words` ends with NULL, and begins with the command. */
static bool serve(char **words, struct error *error)
{
	struct control *control = mmap(NULL, (size_t)lseek(HELPER_CONTROL, 0, SEEK_END),
				       PROT_READ | PROT_WRITE, MAP_SHARED, HELPER_CONTROL, 0);
	const char *path = words[1], *roles = words[2], *copy = roles ? words[3] : NULL;
	size_t size = 0;

	if (control == MAP_FAILED)
		return error_set(error, "cannot map the control file: %s", strerror(errno));

	void *kept = read_copy(copy, roles && strchr(roles, 'i'), &size);
	AUTO_FREE void *answer =
		kept	? kept
		: roles ? analyse(control, strcmp(words[0], "callables") == 0,
				  &(struct patch_subject){ path, strchr(roles, 'x'),
							   strchr(roles, 'i'), NULL },
				  &size)
			: match(control, path, &size);

	if (!answer)
		return error_set(error, "%s is no sound ELF file for this CPU", path);

	bool written = (empty_answer() && file_write(HELPER_ANSWER, answer, size)) ||
		       error_set(error, "cannot write its answer: %s", strerror(errno));

	if (copy && !kept)
		file_replace(copy, answer, size);
	return written;
}

int main(int argc, char **argv)
{
	struct error error;

	if (!(argc == 3 && strcmp(argv[1], "match") == 0) &&
	    !(argc == 4 && strcmp(argv[1], "patch") == 0) &&
	    !((argc == 4 || argc == 5) && strcmp(argv[1], "callables") == 0)) {
		fputs("xtrace-helper: this is part of xtrace, and not for running by hand\n",
		      stderr);
		return 2;
	}
	if (serve(argv + 1, &error))
		return 0;
	empty_answer();
	fprintf(stderr, "xtrace-helper: %s\n", error.text);
	return 1;
}
