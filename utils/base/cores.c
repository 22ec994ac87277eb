#include "utils/base/cores.h"

#include <sched.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "utils/base/file.h"

/* Where a version of control groups keeps a CPU quota and its period. */
struct hierarchy {
	const char *file_system;
	const char *controller; /* as /proc/self/cgroup lists it */
	const char *quota;
	const char *period; /* NULL if it follows the quota */
};

static const struct hierarchy hierarchies[] = {
	{ "cgroup", "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us" },
	{ "cgroup2", "", "cpu.max", NULL },
};

/* The number that is the file's word with this index, or 0. */
static double read_number(const char *folder, const char *name, int index)
{
	AUTO_FREE char *path = memory_format("%s/%s", folder, name);
	char line[64] = "", *rest = line;

	file_read_start(path, line, sizeof(line) - 1);
	while (index--)
		strsep(&rest, " ");
	return rest ? strtod(rest, NULL) : 0;
}

static bool lists(const char *list, const char *word)
{
	AUTO_FREE char *all = memory_format(",%s,", list);
	AUTO_FREE char *one = memory_format(",%s,", word);

	return strstr(all, one);
}

/* The first malloc'd answer that `take` has for a line of the file, or NULL. */
static char *search(const char *path, char *(*take)(char *, const struct hierarchy *, const char *),
		    const struct hierarchy *hierarchy, const char *group)
{
	FILE *file = fopen(path, "re");
	char *line = NULL, *answer = NULL;
	size_t size = 0;

	while (file && !answer && getline(&line, &size, file) > 0) {
		line[strcspn(line, "\n")] = '\0';
		answer = take(line, hierarchy, group);
	}
	if (file)
		fclose(file);
	free(line);
	return answer;
}

/* From "NUMBER:CONTROLLERS:GROUP". */
static char *take_group(char *line, const struct hierarchy *hierarchy, const char *unused UNUSED)
{
	strsep(&line, ":");

	const char *controllers = strsep(&line, ":");

	return line && lists(controllers, hierarchy->controller) ? memory_string(line) : NULL;
}

/*
 * From "ID PARENT DEVICE ROOT MOUNT ... - FILE_SYSTEM SOURCE OPTIONS", the group's folder. A
 * container may have mounted only its own part of the hierarchy.
 */
static char *take_folder(char *line, const struct hierarchy *hierarchy, const char *group)
{
	char *tail = strstr(line, " - "), *before[5], *after[4];

	if (!tail++)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(after); i++)
		after[i] = strsep(&tail, " ");
	for (size_t i = 0; i < COUNT_OF(before); i++)
		before[i] = strsep(&line, " ");
	if (!before[4] || !after[3] || strcmp(after[1], hierarchy->file_system) != 0 ||
	    (*hierarchy->controller && !lists(after[3], hierarchy->controller)))
		return NULL;

	const char *root = strcmp(before[3], "/") == 0 ? "" : before[3];

	return strcmp(group, root) == 0 || !*root || path_is_inside(group, root)
		       ? memory_format("%s%s", before[4], group + strlen(root))
		       : NULL;
}

/* The quota of each group above holds too. */
static double apply_quotas(const struct hierarchy *hierarchy, double cores)
{
	AUTO_FREE char *group = search("/proc/self/cgroup", take_group, hierarchy, NULL);
	AUTO_FREE char *folder =
		group ? search("/proc/self/mountinfo", take_folder, hierarchy, group) : NULL;

	for (char *end = folder ? strchr(folder, '\0') : NULL; end; end = strrchr(folder, '/')) {
		*end = '\0';

		double quota = read_number(folder, hierarchy->quota, 0);
		double period = hierarchy->period ? read_number(folder, hierarchy->period, 0)
						  : read_number(folder, hierarchy->quota, 1);

		if (quota > 0 && period > 0)
			cores = MIN(cores, quota / period);
	}
	return cores;
}

uint32_t cores_available(void)
{
	cpu_set_t allowed;
	long count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
			     ? CPU_COUNT(&allowed)
			     : sysconf(_SC_NPROCESSORS_ONLN);
	double cores = (double)MAX(count, 1);

	for (size_t i = 0; i < COUNT_OF(hierarchies); i++)
		cores = apply_quotas(&hierarchies[i], cores);
	return (uint32_t)MAX(1000 * cores + 0.5, 1);
}
