#include "libmcount/os/watch.h"

#include <stddef.h>

#include "libmcount/os/sys.h"

/* The lowest bit of a link says that the next mutex inherits priority. */
#define LINK_FLAGS ((uintptr_t)1)

/* Where glibc keeps the link of a mutex, from its lock word. It also writes the word before. */
#define LINK_OFFSET ((long)offsetof(struct ring_watch, next))

static THREAD_LOCAL struct robust_list_head *list;
static THREAD_LOCAL const struct ring_header *watched; /* the ring that is on `list` */

/*
 * glibc writes to the entry that follows a mutex of its own. In a child of clone() the ring is not
 * mapped, and glibc does not start its list afresh. So this entry, which nobody owns, goes first.
 */
static THREAD_LOCAL struct ring_watch anchor;

/* glibc registers a list for each thread, but a child of the raw fork system call has none. */
static struct robust_list_head *start_list(void)
{
	static THREAD_LOCAL struct robust_list_head own;

	own = (struct robust_list_head){ { &own.list }, -LINK_OFFSET, NULL };
	return sys(set_robust_list, &own, sizeof(own)) == 0 ? &own : NULL;
}

/* The entry that links to `entry`, or NULL. The program may have unmapped a mutex that it holds. */
static struct robust_list *find_before(const struct robust_list *entry)
{
	struct robust_list *at = &list->list;

	for (int steps = 0; steps < ROBUST_LIST_LIMIT; steps++) {
		struct robust_list *next = (void *)((uintptr_t)at->next & ~LINK_FLAGS);

		if (next == entry)
			return at;
		if (next == &list->list || !sys_is_readable(next))
			break;
		at = next;
	}
	return NULL;
}

static struct robust_list *entry_of(struct ring_watch *watch)
{
	return (struct robust_list *)&watch->next;
}

/* The watches go last. glibc adds its mutexes first, and so never puts one among them. */
void watch_begin(struct ring_header *header)
{
	const struct thread_identity *identity = &header->thread;
	struct ring_watch *thread = &header->watches[RING_WATCH_THREAD];
	struct ring_watch *exec = &header->watches[RING_WATCH_EXEC];
	struct robust_list_head *head = NULL;
	size_t size;

	thread->owner = FUTEX_TID_MASK;

	/* A vfork child's parent closes its frames after the child has gone, and then its ring. */
	if (identity->origin == THREAD_ORIGIN_VFORK || identity->tid <= 0 ||
	    sys(get_robust_list, 0, &head, &size) != 0)
		return;
	if (!head)
		head = start_list();

	/* With an operation pending, this is a signal handler that has interrupted a change. */
	if (!head || head->futex_offset != -LINK_OFFSET || head->list_op_pending)
		return;
	list = head;

	struct robust_list *last = find_before(&head->list);

	if (!last)
		return;
	thread->owner = (uint32_t)identity->tid;
	exec->owner = (uint32_t)identity->pid;
	entry_of(exec)->next = &head->list;
	entry_of(thread)->next = entry_of(exec);
	entry_of(&anchor)->next = entry_of(thread);
	__atomic_store_n(&last->next, entry_of(&anchor), __ATOMIC_RELEASE);
	header->is_watched = true;
	watched = header;
}

void watch_end(struct ring_header *header)
{
	if (watched == header) {
		struct robust_list *before = find_before(entry_of(&anchor));

		if (before)
			before->next = &list->list;
		watched = NULL;
	}
	header->watches[RING_WATCH_THREAD].owner = 0;
}
