#include "utils/sampling/tasks.h"

#include <search.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "utils/base/file.h"
#include "utils/format/search.h"

/* File times are coarser than the clock. */
#define BIRTH_SLACK 1 /* second */

static int compare_tasks(const void *left, const void *right)
{
	return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

static struct task *find(const struct tasks *tasks, uint32_t tid)
{
	struct task **found = tfind(&tid, &tasks->by_tid, compare_tasks);

	return found ? *found : NULL;
}

static void free_task(void *item)
{
	struct task *task = item;

	if (--task->image->threads == 0) {
		perf_map_free(&task->image->perf_map);
		free(task->image->code.items);
		free(task->image);
	}
	free(task);
}

static void remove_task(struct tasks *tasks, uint32_t tid)
{
	struct task *task = find(tasks, tid);

	if (!task)
		return;
	tdelete(task, &tasks->by_tid, compare_tasks);
	free_task(task);
}

void tasks_free(struct tasks *tasks)
{
	tdestroy(tasks->by_tid, free_task);
	objects_free(&tasks->objects);
}

static void set_name(struct task *task, const char *name)
{
	snprintf(task->name, sizeof(task->name), "%.*s", (int)sizeof(task->name) - 1, name);
	task->has_changed = true;
}

static struct task *add_task(struct tasks *tasks, uint32_t tid, struct task_image *image,
			     const char *name)
{
	struct task *task = memory_zeroed(1, sizeof(*task));

	*task = (struct task){ .tid = tid, .key = ++tasks->last_key, .image = image };
	set_name(task, name);
	image->threads++;
	remove_task(tasks, tid);
	memory_check(tsearch(task, &tasks->by_tid, compare_tasks));
	return task;
}

static struct task_image *new_image(uint32_t pid, time_t born)
{
	struct task_image *image = memory_zeroed(1, sizeof(*image));

	*image = (struct task_image){ .pid = pid, .born = born };
	return image;
}

static time_t time_of(const struct feed_event *event)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return time(NULL) - (now.tv_sec - (time_t)(event->time / 1000000000)) - BIRTH_SLACK;
}

/* The kernel does not tell of munmap, so a range lasts until another takes its place. */
static void put_range(struct task_image *image, struct code_range added)
{
	struct code_range *ranges = image->code.items, pieces[3];
	size_t count = image->code.count, piece_count = 0;
	size_t first = search_first(i, 0, count, ranges[i].end > added.start);
	size_t end = search_first(i, first, count, ranges[i].start >= added.end);

	if (first < end && ranges[first].start < added.start) {
		pieces[piece_count] = ranges[first];
		pieces[piece_count++].end = added.start;
	}
	pieces[piece_count++] = added;
	if (first < end && ranges[end - 1].end > added.end) {
		pieces[piece_count] = ranges[end - 1];
		pieces[piece_count++].start = added.end;
	}
	ranges = array_reserve(&image->code, count + COUNT_OF(pieces));
	memmove(ranges + first + piece_count, ranges + end, (count - end) * sizeof(*ranges));
	memcpy(ranges + first, pieces, piece_count * sizeof(*ranges));
	image->code.count = count - (end - first) + piece_count;
}

static void add_code(struct tasks *tasks, struct task_image *image,
		     const struct feed_mapping *mapping, const char *path)
{
	struct object *object = objects_find(&tasks->objects, image->pid, mapping, path);
	struct code_range range = { mapping->start, mapping->end,
				    object ? object_bias(object, mapping) : 0, object };

	image->is_helper |= !image->code.count && path_is_same(path, tasks->helper);
	put_range(image, range);
	if (object && object->is_runtime) {
		image->runtime = range;
		image->runtime.end = MAX(range.end, range.bias + object_end(object));
	}
}

/* A line is "start-end permissions offset major:minor inode path". */
static void read_mappings(struct tasks *tasks, struct task_image *image)
{
	AUTO_FREE char *path = memory_format("/proc/%u/maps", image->pid);
	AUTO_FREE char *line = NULL;
	FILE *file = fopen(path, "re");

	for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
		struct feed_mapping mapping;
		char *at = line;

		mapping.start = strtoull(at, &at, 16);
		mapping.end = strtoull(at + 1, &at, 16);
		if (at[3] != 'x')
			continue;
		mapping.offset = strtoull(at + strlen(" rwxp"), &at, 16);

		unsigned major = (unsigned)strtoul(at, &at, 16);

		mapping.device = makedev(major, (unsigned)strtoul(at + 1, &at, 16));
		mapping.inode = strtoull(at, &at, 10);
		at += strspn(at, " ");
		at[strcspn(at, "\n")] = '\0';
		add_code(tasks, image, &mapping, at);
	}
	if (file)
		fclose(file);
}

static struct task *add_running_thread(struct tasks *tasks, struct task_image *image, uint32_t tid)
{
	AUTO_FREE char *path = memory_format("/proc/%u/task/%u/comm", image->pid, tid);
	char name[32] = "";

	file_read_start(path, name, sizeof(name) - 1);
	name[strcspn(name, "\n")] = '\0';
	return add_task(tasks, tid, image, name);
}

/* For a thread that began before the feed did, or whose beginning was lost. */
static struct task *add_stranger(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	const struct task *leader = find(tasks, pid);
	bool is_known = leader && leader->image->pid == pid;
	struct task_image *image = is_known ? leader->image : new_image(pid, 0);

	if (!is_known)
		read_mappings(tasks, image);
	image->losses = is_known ? image->losses : tasks->losses;
	return add_running_thread(tasks, image, tid);
}

void tasks_add_running(struct tasks *tasks, uint32_t pid)
{
	AUTO_FREE char *folder = memory_format("/proc/%u/task", pid);
	AUTO_FREE number_array tids = file_list_numbered(folder, "");

	add_stranger(tasks, pid, pid);
	array_for_each(tid, &tids)
		if (*tid != pid)
			add_stranger(tasks, pid, *tid);
}

static struct task *take_fork(struct tasks *tasks, const struct feed_event *event)
{
	const struct task *parent = find(tasks, event->parent.tid);

	if (!parent)
		return add_stranger(tasks, event->pid, event->tid);

	struct task_image *image = parent->image;

	if (event->pid != image->pid) {
		image = new_image(event->pid, time_of(event));
		image->runtime = parent->image->runtime;
		image->is_helper = parent->image->is_helper;
		image->is_started = parent->image->is_started;
		image->is_stopped = parent->image->is_stopped;
		image->losses = parent->image->losses;
		array_append(&image->code, parent->image->code.items, parent->image->code.count);
	}
	return add_task(tasks, event->tid, image, parent->name);
}

/* The id by which a thread knows itself ends one line of its status. 0 if the thread is gone. */
static uint32_t read_inner_id(uint32_t pid, uint32_t tid)
{
	AUTO_FREE char *path = memory_format("/proc/%u/task/%u/status", pid, tid);
	char status[8192] = "";

	file_read_start(path, status, sizeof(status) - 1);

	char *line = strstr(status, "\nNSpid:");

	if (!line)
		return 0;
	line[1 + strcspn(line + 1, "\n")] = '\0';
	line = strrchr(line, '\t');
	return line ? (uint32_t)strtoul(line, NULL, 10) : 0;
}

static void prepare_for_sample(struct tasks *tasks, struct task *task)
{
	struct task_image *image = task->image;

	if (image->losses != tasks->losses)
		read_mappings(tasks, image);
	image->losses = tasks->losses;
	if (!task->origin)
		task->inner_tid = read_inner_id(image->pid, task->tid);
	if (!task->origin && !image->inner_pid)
		image->inner_pid = read_inner_id(image->pid, image->pid);
}

struct task *tasks_take(struct tasks *tasks, const struct feed_event *event)
{
	struct task *task = find(tasks, event->tid);

	tasks->losses += event->kind == FEED_LOST_NEWS;
	if (event->kind == FEED_EXIT)
		remove_task(tasks, event->tid);
	if (event->kind == FEED_EXIT || event->kind == FEED_LOST_NEWS)
		return NULL;
	if (event->kind == FEED_FORK)
		return take_fork(tasks, event);
	if (event->kind == FEED_EXEC) {
		task = add_task(tasks, event->tid, new_image(event->pid, time_of(event)),
				event->bytes);
		task->image->losses = tasks->losses;
		return task;
	}
	if (!task || task->image->pid != event->pid)
		task = add_stranger(tasks, event->pid, event->tid);

	struct task_image *image = task->image;

	if (event->kind == FEED_SAMPLE) {
		prepare_for_sample(tasks, task);
	} else if (event->kind == FEED_CODE) {
		add_code(tasks, image, &event->mapping, event->bytes);
	} else if (event->kind == FEED_SIGN &&
		   tasks_code_at(image, event->sign.address) == &image->runtime) {
		image->is_started = event->sign.protection == PROT_READ;
		image->is_stopped = event->sign.protection == PROT_NONE;
	} else if (event->kind == FEED_NAME) {
		set_name(task, event->bytes);
	} else if (event->kind == FEED_LOG) {
		image->log = MAX(image->log, event->number);
	} else if (event->kind == FEED_RING && !task->ring) {
		task->has_changed = true;
		task->ring = event->number;
	}
	return task;
}

const struct code_range *tasks_code_at(const struct task_image *image, uint64_t address)
{
	return image->runtime.start <= address && address < image->runtime.end
		       ? &image->runtime
		       : search_range(image->code.items, image->code.count, address);
}

struct place tasks_place(struct tasks *tasks, struct task_image *image,
			 const struct code_range *range, uint64_t address)
{
	if (range->object)
		return object_place(&tasks->objects, range->object, address - range->bias);
	if (image->perf_map_round != tasks->objects.round)
		perf_map_update(&image->perf_map, image->pid,
				image->inner_pid ? image->inner_pid : image->pid, image->born);
	image->perf_map_round = tasks->objects.round;

	const char *name = perf_map_find(&image->perf_map, address);

	return (struct place){ .name = objects_name(
				       &tasks->objects,
				       (struct code_name){ name ? name : STACK_JIT_NAME, "",
							   STACK_NAMED_AS_JIT }) };
}
