#include "utils/trace/ancestry.h"

#include "utils/base/map.h"
#include "utils/trace/processes.h"

/* No inode has it, so it marks the number of a namespace that no process could name. */
#define UNNAMED (UINT64_C(1) << 63)

/* A pid means something only together with where it was seen. */
enum view {
	IN_NAMESPACE,
	IN_PROC,
	ANYWHERE
};

/* The latest image, so far, to have had each pid. */
typedef MAP(struct process *) holder_map;

static struct process **slot_of(holder_map *holders, enum view view, uint64_t where, int32_t pid)
{
	const uint64_t key[] = { view, where, (uint32_t)pid };

	return map_at(holders, key, sizeof(key));
}

/* Who `asker` means by a pid. If either could not read /proc, the pid alone has to do. */
static struct process *holder_of(holder_map *holders, const struct process *asker, int32_t pid)
{
	struct process *exact = *slot_of(holders, IN_NAMESPACE, asker->proc.namespace, pid);
	struct process *any = *slot_of(holders, ANYWHERE, 0, pid);

	if (!asker->proc.namespace)
		return any;
	return exact || !any || any->proc.namespace ? exact : any;
}

/* `before` had the image's pid. It may also have been killed, and its pid given out again. */
static bool is_exec_of(const struct process *image, const struct process *before)
{
	const struct proc_view *now = &image->proc, *then = &before->proc;

	if (before->end)
		return false;
	if (now->birth && then->birth)
		return now->birth == then->birth &&
		       (now->device != then->device || now->pid == then->pid);

	/* A daemon gets a new parent. */
	return before->parent_pid == image->parent_pid || before->forked_from;
}

static void inherit(struct process *image, const struct process *origin)
{
	image->executable = origin->executable;
	image->command = origin->command;
	if (!image->python) {
		image->python = origin->python;
		image->hook = origin->hook;
		image->is_direct |= origin->is_direct;
	}
}

static const struct process *find_spawner(holder_map *holders, const struct process *image)
{
	if (image->parent_pid)
		return holder_of(holders, image, image->parent_pid);
	return image->proc.parent_pid
		       ? *slot_of(holders, IN_PROC, image->proc.device, image->proc.parent_pid)
		       : NULL;
}

/* A process whose parent is outside its namespace has another pid there. */
static void place(struct process *image)
{
	const struct process *parent = image->parent;

	if (image->proc.namespace)
		image->namespace = image->proc.namespace;
	else if (parent && (image->parent_pid || image->first != image))
		image->namespace = parent->namespace;
	else
		image->namespace = parent ? UNNAMED | image->number : 0;
	image->is_nested =
		parent && (parent->is_nested || (image->first == image && !image->parent_pid));

	if (image->first != image)
		image->pid_for_parent = image->first->pid_for_parent;
	else if (image->parent_pid || !parent)
		image->pid_for_parent = image->pid;
	else if (parent->proc.device == image->proc.device && parent->proc.pid == parent->pid)
		image->pid_for_parent = image->proc.pid;
	else
		image->pid_for_parent = image->proc.outer_pid;
}

static void link_to_parent(const struct trace *trace, holder_map *holders, struct process *image)
{
	struct process *before = holder_of(holders, image, image->pid);

	image->first = image;
	if (image->forked_from < image->number)
		image->parent = processes_find(trace, image->forked_from);
	if (image->parent) {
		inherit(image, image->parent);
	} else if (!image->forked_from && before && is_exec_of(image, before)) {
		image->parent = before;
		image->first = before->first;
		before->end = image->start;
	} else {
		image->parent = find_spawner(holders, image);
	}
	place(image);
	if (image->parent && !image->has_rank) {
		image->has_rank = image->parent->has_rank;
		image->rank = image->parent->rank;
		image->job_size = image->parent->job_size;
	}
	*slot_of(holders, IN_NAMESPACE, image->proc.namespace, image->pid) = image;
	*slot_of(holders, IN_PROC, image->proc.device, image->proc.pid) = image;
	*slot_of(holders, ANYWHERE, 0, image->pid) = image;
}

/* srun may start one torchrun on each host. Those have ranks of Slurm's, and are not the job's. */
static void unrank_launchers(struct trace *trace)
{
	array_for_each(image, &trace->processes) {
		const struct process *above = image->parent;

		for (; image->has_rank && above; above = above->parent) {
			if (!above->has_rank || above->job_size == image->job_size)
				break;
			if (above->job_size < image->job_size)
				trace->processes.items[above - trace->processes.items].has_rank =
					false;
		}
	}
}

/* The recorder is its parent, and so may know it by another pid. */
static bool is_launched(const struct trace *trace, const struct process *image)
{
	const struct process *first = image->first;

	return !first->parent && (first->pid == trace->pid ||
				  (!first->parent_pid && first->proc.outer_pid == trace->pid));
}

void ancestry_link(struct trace *trace)
{
	AUTO_FREE_MAP holder_map holders = { 0 };
	struct process *launched = NULL;

	array_for_each(image, &trace->processes) {
		link_to_parent(trace, &holders, image);
		if (launched ? image->first == launched->first : is_launched(trace, image))
			launched = image;
	}
	unrank_launchers(trace);
	if (trace->has_end && launched && !launched->end)
		launched->end = trace->recording->end;
}
