#include "utils/record/family.h"

#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/proc.h"
#include "utils/record/procfs.h"

/* 0 if the process has ended. */
static pid_t parent_of(pid_t pid, bool *is_alive)
{
	struct procfs_text text = procfs_read(pid, "stat");
	struct proc_stat stat;

	*is_alive = proc_parse_stat(text.text, &stat) && stat.state != 'Z';
	return *is_alive ? (pid_t)stat.parent_pid : 0;
}

bool family_is_alive(pid_t pid)
{
	bool is_alive;

	parent_of(pid, &is_alive);
	return is_alive;
}

/* Every process is listed, because not every kernel has /proc/PID/task/TID/children. */
number_array family_children(const uint32_t *parents, size_t count)
{
	AUTO_FREE number_array all = file_list_numbered("/proc", "");
	number_array children = { 0 };
	bool is_alive;

	array_for_each(pid, &all) {
		pid_t parent = (pid_t)*pid == getpid() ? 0 : parent_of((pid_t)*pid, &is_alive);

		for (size_t i = 0; i < count; i++)
			if (parent == (pid_t)parents[i])
				*array_add(&children) = *pid;
	}
	return children;
}

static bool runs_the_same(pid_t one, pid_t other)
{
	AUTO_FREE char *its = memory_format("/proc/%d/exe", one);
	AUTO_FREE char *others = memory_format("/proc/%d/exe", other);

	return getsid(one) == getsid(other) && path_is_same(its, others);
}

/* Adds the descendants of the list's last process. With `like`, only those that run as it does. */
static void add_descendants(number_array *list, pid_t like)
{
	for (size_t done = list->count - 1; done < list->count;) {
		AUTO_FREE number_array children =
			family_children(list->items + done, list->count - done);

		done = list->count;
		array_for_each(child, &children)
			if (!like || ((pid_t)*child != like && runs_the_same(like, (pid_t)*child)))
				*array_add(list) = *child;
	}
}

number_array family_of(pid_t pid)
{
	number_array list = { 0 };
	pid_t top = pid;
	bool is_alive;

	*array_add(&list) = (uint32_t)pid;
	add_descendants(&list, 0);
	for (pid_t parent; (parent = parent_of(top, &is_alive)) && runs_the_same(pid, parent);)
		top = parent;
	if (top != pid) {
		*array_add(&list) = (uint32_t)top;
		add_descendants(&list, pid);
	}
	return list;
}
