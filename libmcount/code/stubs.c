#include "libmcount/code/stubs.h"

#include <errno.h>
#include <sys/mman.h>

#include "arch/stubs.h"
#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"

struct address_map stubs_known = ADDRESS_MAP_EMPTY;

/* Byte offsets in arch_stubs. */
static size_t next_free = ARCH_STUB_SIZE;
static size_t executable_end;

static long failure; /* never cleared, so that a full table does not make every call slow */

/* A whole page is written before it may run, so none is ever writable and executable at once. */
static long prepare_page(void)
{
	char *page = arch_stubs + executable_end;

	if (arch_has_shadow_stack())
		return -ENOTSUP;
	if (executable_end == (size_t)ARCH_STUB_AREA)
		return -ENOSPC;

	/* A child that was forked in the middle of this may find the page executable already. */
	long result = sys(mprotect, page, ARCH_PAGE_SIZE, PROT_READ | PROT_WRITE);

	if (result < 0)
		return result;
	for (size_t at = 0; at < ARCH_PAGE_SIZE; at += ARCH_STUB_SIZE)
		arch_stub_write(page + at);
	result = sys(mprotect, page, ARCH_PAGE_SIZE, PROT_READ | PROT_EXEC);
	if (result == 0)
		executable_end += ARCH_PAGE_SIZE;
	return result;
}

static long make_stub(uintptr_t return_address)
{
	uintptr_t stub = (uintptr_t)arch_stubs + next_free;
	long result = next_free < executable_end ? 0 : prepare_page();

	if (result < 0)
		return result;
	next_free += ARCH_STUB_SIZE;
	*arch_stub_target(stub) = return_address;
	return address_map_set(&stubs_known, return_address, stub) ? 0 : -ENOMEM;
}

static void add(void *return_address)
{
	process_lock();
	if (!failure && !address_map_get(&stubs_known, (uintptr_t)return_address))
		failure = make_stub((uintptr_t)return_address);
	process_unlock();
}

uintptr_t stubs_add(uintptr_t return_address)
{
	if (!failure)
		runtime_call(add, (void *)return_address);

	uintptr_t stub = address_map_get(&stubs_known, return_address);

	if (!stub && failure == -ENOSPC)
		process_gap("there are too many call sites; calls from later ones are left out", 0);
	else if (!stub)
		process_gap("cannot make return stubs; some native calls are left out",
			    (int)-failure);
	return stub;
}
