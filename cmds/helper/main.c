/*
 * xtrace-helper does for the runtime what needs libraries that must stay out of the traced program.
 *
 *     xtrace-helper match CONTROL BINARY OUTPUT
 *
 * writes the functions of BINARY that the recording's patterns select, as a struct match_file.
 *
 *     xtrace-helper patch CONTROL BINARY OUTPUT ROLES
 *
 * writes the patches that the recording asks for. ROLES has an x if BINARY is the executable, and
 * an i if it is a Python interpreter.
 *
 *     xtrace-helper callables CONTROL BINARY OUTPUT ROLES [COPY]
 *
 * writes BINARY's table of callables, and keeps a COPY for the runtime to find next time.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cmds/helper/match.h"
#include "utils/base/array.h"
#include "utils/base/file.h"
#include "utils/patch/cache.h"
#include "utils/patch/callables.h"
#include "utils/patch/choose.h"
#include "utils/symbols/binary.h"

static void *make_answer(const struct control *control, bool callables,
			 const struct patch_subject *subject, const struct image *image,
			 const plan_t *plan, size_t *size)
{
	struct stat status;

	if (callables)
		return stat(subject->path, &status) == 0
			       ? callables_make(image, plan, subject->is_interpreter,
						patch_stamp(&status, subject->is_interpreter), size)
			       : NULL;

	struct binary *binary = binary_open(subject->path);
	void *answer = binary ? choose_patches(control, subject, image, binary, plan, size) : NULL;

	binary_close(binary);
	return answer;
}

static bool write_patches(struct control *control, bool callables,
			  const struct patch_subject *subject, const char *output, const char *copy)
{
	const char *cache = control_string(control, CONTROL_CACHE, NULL);
	struct image image;
	plan_t plan = { 0 };
	bool done = image_open(&image, subject->path);
	size_t size = 0;

	if (done && !cache_load(cache, &image, &plan)) {
		control->analyses++;
		plan_make(&plan, &image);
		control->analyses--;
		cache_store(cache, &image, &plan);
	}

	void *answer = done ? make_answer(control, callables, subject, &image, &plan, &size) : NULL;

	done = answer && file_create(output, answer, size);
	if (answer && copy)
		file_replace(copy, answer, size);
	free(answer);
	free(plan.items);
	image_close(&image);
	return done;
}

static struct control *map_control(const char *path)
{
	int fd = file_open(path, O_RDWR);

	if (fd < 0)
		return NULL;

	void *control = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE,
			     MAP_SHARED, fd, 0);

	close(fd);
	return control == MAP_FAILED ? NULL : control;
}

int main(int argc, char **argv)
{
	bool matching = argc == 5 && strcmp(argv[1], "match") == 0;
	bool callables = (argc == 6 || argc == 7) && strcmp(argv[1], "callables") == 0;

	if (!matching && !callables && (argc != 6 || strcmp(argv[1], "patch") != 0)) {
		fputs("xtrace-helper: this is part of xtrace, and not for running by hand\n",
		      stderr);
		return 2;
	}

	struct control *control = map_control(argv[2]);
	if (!control)
		return 1;
	if (matching)
		return !match_write(control, argv[3], argv[4]);

	struct patch_subject subject = { argv[3], strchr(argv[5], 'x'), strchr(argv[5], 'i') };

	return !write_patches(control, callables, &subject, argv[4], argv[6]);
}
