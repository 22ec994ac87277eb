/*
 * xtrace-helper does for the runtime what needs libraries that must stay out of the traced program.
 *
 *     xtrace-helper match CONTROL BINARY OUTPUT
 *
 * writes the functions of BINARY that the recording's patterns select, as struct match_range.
 *
 *     xtrace-helper patch CONTROL BINARY OUTPUT ROLES
 *
 * writes the patches that the recording asks for. ROLES has an x if BINARY is the executable, and
 * an i if it is a Python interpreter.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "utils/base/array.h"
#include "utils/base/file.h"
#include "utils/format/pattern.h"
#include "utils/patch/cache.h"
#include "utils/patch/choose.h"
#include "utils/symbols/binary.h"
#include "utils/symbols/demangle.h"

static bool write_matches(const struct control *control, const struct binary *binary,
			  const char *output)
{
	size_t pattern_count, function_count;
	struct pattern *patterns = patterns_from_control(control, &pattern_count);
	const struct binary_function *functions = binary_functions(binary, &function_count);
	ARRAY(struct match_range) ranges = { 0 };

	for (size_t i = 0; i < function_count; i++) {
		char *name = demangle_name(functions[i].symbol);
		unsigned marks = patterns_mark(patterns, pattern_count, name);

		if (marks)
			*array_add(&ranges) =
				(struct match_range){ functions[i].start, functions[i].end, marks };
		free(name);
	}

	bool written = file_create(output, ranges.items, ranges.count * sizeof(struct match_range));

	for (size_t i = 0; i < pattern_count; i++)
		pattern_free(&patterns[i]);
	free(patterns);
	free(ranges.items);
	return written;
}

static bool write_patches(struct control *control, const struct binary *binary,
			  const struct patch_subject *subject, const char *output)
{
	const char *cache = control_string(control, CONTROL_CACHE, NULL);
	struct image image;
	plan_t plan = { 0 };
	bool done = image_open(&image, subject->path);

	if (done && !cache_load(cache, &image, &plan)) {
		control->analyses++;
		plan_make(&plan, &image);
		control->analyses--;
		cache_store(cache, &image, &plan);
	}
	if (done) {
		size_t size;
		void *answer = choose_patches(control, subject, binary, &plan, &size);

		done = file_create(output, answer, size);
		free(answer);
	}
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

	if (!matching && (argc != 6 || strcmp(argv[1], "patch") != 0)) {
		fputs("xtrace-helper: this is part of xtrace, and not for running by hand\n",
		      stderr);
		return 2;
	}

	struct control *control = map_control(argv[2]);
	struct binary *binary = control ? binary_open(argv[3]) : NULL;
	bool done = false;

	if (binary && matching)
		done = write_matches(control, binary, argv[4]);
	else if (binary)
		done = write_patches(control, binary,
				     &(struct patch_subject){ argv[3], strchr(argv[5], 'x'),
							      strchr(argv[5], 'i') },
				     argv[4]);
	binary_close(binary);
	return done ? 0 : 1;
}
