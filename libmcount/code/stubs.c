#include "libmcount/code/stubs.h"

#include <errno.h>
#include <sys/mman.h>

#include "arch/valgrind.h"
#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"

uintptr_t stubs_recent[2][STUBS_RECENT];

/* Each page has stubs of one kind. Offsets are in arch_stubs. */
static struct kind {
	struct address_map known;
	size_t next_free; /* at the start of a page if the kind needs a new one */
} kinds[2] = { { ADDRESS_MAP_EMPTY, 0 }, { ADDRESS_MAP_EMPTY, 0 } };

static size_t executable_end;

static long failure; /* never cleared, so that a full table does not make every call slow */

/* A whole page is written before it may run, so none is ever writable and executable at once. */
static long prepare_page(bool is_paired)
{
	char *page = arch_stubs + executable_end;

	if (!arch_allows_stubs())
		return -ENOTSUP;
	if (executable_end == (size_t)ARCH_STUB_AREA)
		return -ENOSPC;

	/* A child that was forked in the middle of this may find the page executable already. */
	long result = sys(mprotect, page, arch_page_size(), PROT_READ | PROT_WRITE);

	if (result < 0)
		return result;
	for (size_t at = 0; at < arch_page_size(); at += ARCH_STUB_SIZE)
		arch_stub_write(page + at, is_paired);
	arch_flush_code(page, arch_page_size());
	result = sys(mprotect, page, arch_page_size(), PROT_READ | PROT_EXEC);
	if (result == 0)
		executable_end += arch_page_size();
	return result;
}

struct request {
	uintptr_t return_address;
	bool to_pair;
};

/* Valgrind takes what is below the stack pointer for undefined after a return, as no CPU does. */
static long make_stub(const struct request *request)
{
	struct kind *kind = &kinds[request->to_pair];
	bool is_paired = request->to_pair && !arch_is_under_valgrind();

	if (kind->next_free % arch_page_size() == 0) {
		size_t first = executable_end ? executable_end : ARCH_STUB_SIZE;
		long result = prepare_page(is_paired);

		if (result < 0)
			return result;
		kind->next_free = first;
	}

	uintptr_t stub =
		(uintptr_t)arch_stubs + kind->next_free + (is_paired ? ARCH_STUB_PAIRED : 0);

	kind->next_free += ARCH_STUB_SIZE;
	arch_stub_aim(stub, request->return_address);
	return address_map_set(&kind->known, request->return_address, stub) ? 0 : -ENOMEM;
}

static void add(void *argument)
{
	const struct request *request = argument;

	process_lock();
	if (!failure && !stubs_find(request->return_address, request->to_pair))
		failure = make_stub(request);
	process_unlock();
}

uintptr_t stubs_find(uintptr_t return_address, bool to_pair)
{
	uintptr_t stub = stubs_guess(return_address, to_pair);

	if (!stub && (stub = address_map_get(&kinds[to_pair].known, return_address)))
		__atomic_store_n(stubs_recent_for(return_address, to_pair), stub, __ATOMIC_RELEASE);
	return stub;
}

uintptr_t stubs_add(uintptr_t return_address, bool to_pair)
{
	if (!failure)
		runtime_call(add, &(struct request){ return_address, to_pair });

	uintptr_t stub = stubs_find(return_address, to_pair);

	if (!stub && failure == -ENOSPC)
		process_gap("there are too many call sites; calls from later ones are left out", 0);
	else if (!stub)
		process_gap("cannot make return stubs; some native calls are left out",
			    (int)-failure);
	return stub;
}
