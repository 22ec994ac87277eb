#include "libmcount/os/watch.h"

#include <stddef.h>

#include "libmcount/os/sys.h"

/* The lowest bit of a link says that the next mutex inherits priority. */
#define LINK_FLAGS ((uintptr_t)1)

/* The offset from a glibc mutex's lock word to its link. glibc also writes the word before that. */
#define LINK_OFFSET ((long)offsetof(struct ring_watch, next))

static THREAD_LOCAL struct robust_list_head *list;
static THREAD_LOCAL const struct ring_header *watched; /* the ring that is on `list` */

/*
 * glibc writes to the entry that follows one of its mutexes. A child of clone() keeps the list but
 * not the ring's mapping, so that write would fault. This unowned entry goes first to take it.
 */
static THREAD_LOCAL struct ring_watch anchor;

/* glibc registers a list for each thread, but a child of the raw fork system call has none. */
static struct robust_list_head *start_list(void)
{
	static THREAD_LOCAL struct robust_list_head own;

	own = (struct robust_list_head){ { &own.list }, -LINK_OFFSET, NULL };
	return sys(set_robust_list, &own, sizeof(own)) == 0 ? &own : NULL;
}

/* Returns the entry that links to `entry`, or NULL. A held mutex may have been unmapped. */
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

/* The watches go at the end of the list. glibc adds mutexes at the front, so never among them. */
void watch_begin(struct ring_header *header)
{
	const struct thread_identity *identity = &header->thread;
	struct ring_watch *thread = &header->watches[RING_WATCH_THREAD];
	struct ring_watch *exec = &header->watches[RING_WATCH_EXEC];
	struct robust_list_head *head = NULL;
	size_t size;

	thread->owner = FUTEX_TID_MASK;

	/* A vfork child's ring is not watched: its parent closes the frames, and then the ring. */
	if (identity->origin == THREAD_ORIGIN_VFORK || identity->tid <= 0 ||
	    sys(get_robust_list, 0, &head, &size) != 0)
		return;
	if (!head)
		head = start_list();

	/* If an operation is pending, we are in a signal handler that interrupted a list change. */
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
