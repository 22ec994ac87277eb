#include "libmcount/features/memory/anonymous.h"

#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/features/memory/blocks.h"
#include "libmcount/features/memory/guard.h"
#include "libmcount/os/held_signals.h"
#include "libmcount/os/lookup.h"

#define FIRST_CAPACITY 1024
#define RESERVED 0 /* in place of a block's number */

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

struct range {
	uintptr_t start;
	uintptr_t end;
	uint64_t block;
};

/* The highest comes first, since the kernel gives addresses downwards. */
static struct {
	struct guard guard;
	struct range *items;
	size_t count;
	size_t capacity;
} ranges;

static struct dl_phdr_info left_out;

static __typeof__(mmap) *real_mmap, *real_mmap64;
static __typeof__(munmap) *real_munmap;
static __typeof__(mremap) *real_mremap;
static __typeof__(mprotect) *real_mprotect;

void anonymous_leave_out(const struct link_map *allocator)
{
	if (allocator && !lookup_in(allocator, "gnu_get_libc_version"))
		lookup_holder((uintptr_t)allocator->l_ld, &left_out);
}

static bool is_of_program(void *caller)
{
	return !blocks_own.is_inside && changes_are_on() && !thread_is_muted() &&
	       !lookup_segment(&left_out, (uintptr_t)caller) &&
	       !changes_is_unhooked_python((uintptr_t)caller);
}

/*
 * A handler that jumped away, or that waited as a collector's does, would keep the lock from the
 * other threads. A fault's handler may still run, and its calls are passed on.
 */
static void enter(struct held_signals *held)
{
	signals_hold(held);
	blocks_own.is_inside = true;
	atomic_signal_fence(memory_order_seq_cst);
	if (guard_lock(&ranges.guard))
		ranges.count = 0;
}

static void leave(const struct held_signals *held)
{
	guard_unlock(&ranges.guard);
	atomic_signal_fence(memory_order_seq_cst);
	blocks_own.is_inside = false;
	signals_release(held);
}

static uintptr_t page_end(const void *start, size_t length)
{
	return (uintptr_t)start + roundup(length, arch_page_size());
}

/* The index of the highest range that starts below an address. */
static size_t find_below(uintptr_t address)
{
	size_t low = 0, high = ranges.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (ranges.items[middle].start < address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* The highest range that overlaps these addresses, or NULL. */
static struct range *find_overlap(uintptr_t start, uintptr_t end)
{
	size_t at = find_below(end);

	return start < end && at < ranges.count && ranges.items[at].end > start ? &ranges.items[at]
										: NULL;
}

static bool grow(void)
{
	size_t old_capacity = ranges.capacity, capacity = MAX(2 * old_capacity, FIRST_CAPACITY);
	struct range *old = ranges.items, *items = sys_map(capacity * sizeof(*items));

	if (!items) {
		process_gap("out of memory; some mappings are left out, or never freed", 0);
		return false;
	}
	if (old)
		memcpy(items, old, ranges.count * sizeof(*items));

	/* A child may be forked at any moment, and must find as much room as is stated. */
	ranges.items = items;
	__atomic_store_n(&ranges.capacity, capacity, __ATOMIC_RELEASE);
	if (old)
		sys(munmap, old, old_capacity * sizeof(*items));
	return true;
}

static bool insert(struct range range)
{
	size_t at = find_below(range.start);

	if (ranges.count == ranges.capacity && !grow())
		return false;
	memmove(&ranges.items[at + 1], &ranges.items[at], (ranges.count++ - at) * sizeof(range));
	ranges.items[at] = range;
	return true;
}

static void cut(uintptr_t start, uintptr_t end)
{
	for (struct range *found; (found = find_overlap(start, end));) {
		struct range range = *found;

		if (range.start < start) {
			found->end = start;
		} else {
			ranges.count--;
			memmove(found, found + 1,
				(size_t)(ranges.items + ranges.count - found) * sizeof(range));
		}
		if (range.end > end)
			insert((struct range){ end, range.end, range.block });
		if (range.block != RESERVED)
			changes_write_free((struct heap_change){
				.block = range.block,
				.bytes = MIN(range.end, end) - MAX(range.start, start) });
	}
}

static void add(uintptr_t start, uintptr_t end, bool is_writable)
{
	struct thread *thread = is_writable ? changes_allocator(NULL) : NULL;
	struct range range = { start, end, thread ? changes_number() : RESERVED };

	if ((thread || !is_writable) && insert(range) && thread)
		changes_write_allocation(
			thread, (struct heap_change){ .block = range.block, .bytes = end - start });
}

/* A new mapping replaces whatever was at its addresses. */
static void *after_mapping(void *result, size_t length, int protection, int flags, void *caller)
{
	struct held_signals held;

	if (result == MAP_FAILED || !is_of_program(caller))
		return result;
	enter(&held);
	cut((uintptr_t)result, page_end(result, length));
	if (flags & MAP_ANONYMOUS)
		add((uintptr_t)result, (uintptr_t)result + length, protection & PROT_WRITE);
	leave(&held);
	return result;
}

static void *on_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	return after_mapping(real_mmap(address, length, protection, flags, fd, offset), length,
			     protection, flags, __builtin_return_address(0));
}

static void *on_mmap64(void *address, size_t length, int protection, int flags, int fd,
		       off_t offset)
{
	return after_mapping(real_mmap64(address, length, protection, flags, fd, offset), length,
			     protection, flags, __builtin_return_address(0));
}

/* The lock is held over the call, or another thread's new mapping here could be cut. */
static int on_munmap(void *address, size_t length)
{
	struct held_signals held;

	if (!is_of_program(__builtin_return_address(0)))
		return real_munmap(address, length);
	enter(&held);

	int result = real_munmap(address, length);

	if (result == 0)
		cut((uintptr_t)address, page_end(address, length));
	leave(&held);
	return result;
}

static void *on_mremap(void *old, size_t old_length, size_t length, int flags, ...)
{
	struct held_signals held;
	va_list rest;

	va_start(rest, flags);

	void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;

	va_end(rest);
	if (!is_of_program(__builtin_return_address(0)))
		return real_mremap(old, old_length, length, flags, wanted);
	enter(&held);

	void *result = real_mremap(old, old_length, length, flags, wanted);

	if (result != MAP_FAILED) {
		const struct range *known = find_overlap((uintptr_t)old, page_end(old, old_length));
		bool is_writable = known && known->block != RESERVED;

		if (!(flags & MREMAP_DONTUNMAP))
			cut((uintptr_t)old, page_end(old, old_length));
		cut((uintptr_t)result, page_end(result, length));
		if (known)
			add((uintptr_t)result, (uintptr_t)result + length, is_writable);
	}
	leave(&held);
	return result;
}

static void open_reserved(uintptr_t start, uintptr_t end)
{
	for (const struct range *found; (found = find_overlap(start, end));) {
		uintptr_t from = MAX(found->start, start), to = MIN(found->end, end);

		if (found->block == RESERVED) {
			cut(from, to);
			add(from, to, true);
		}
		end = from;
	}
}

static int on_mprotect(void *address, size_t length, int protection)
{
	struct held_signals held;
	int result = real_mprotect(address, length, protection);

	if (result == 0 && (protection & PROT_WRITE) &&
	    is_of_program(__builtin_return_address(0))) {
		enter(&held);
		open_reserved((uintptr_t)address, page_end(address, length));
		leave(&held);
	}
	return result;
}

/* clang-format off */
struct binding mappers[] = {
	BINDING_ROW(mmap) BINDING_ROW(mmap64) BINDING_ROW(munmap) BINDING_ROW(mremap)
	BINDING_ROW(mprotect) { 0 }
};
/* clang-format on */
