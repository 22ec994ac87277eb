#include "libmcount/native/callers.h"

#include "arch/stubs.h"
#include "libmcount/core/regions.h"
#include "libmcount/core/sites.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/native/functions.h"
#include "libmcount/native/native.h"

static struct address_map known = ADDRESS_MAP_EMPTY;

ALWAYS_INLINE bool is_from_python(const struct thread *thread, handle_t callee, uintptr_t address)
{
	return (callee & HANDLE_BUILTIN) ||
	       (objects_in_interpreter(address) &&
		(regions_skip(thread, thread_top(thread, thread_state(thread)))->function &
		 FRAME_PYTHON));
}

/* The function that made a tail call has left no address behind. */
ALWAYS_INLINE uint32_t guess_by_address(handle_t callee, uintptr_t address)
{
	return arch_is_stub(address) || runtime_contains(address)
		       ? event_operand(callee)
		       : (uint32_t)address_map_get(&known, sites_key(0, address, callee));
}

uint32_t native_caller_guess(struct thread *thread, handle_t callee, uintptr_t address,
			     uintptr_t slot)
{
	return is_from_python(thread, callee, address)
		       ? sites_refined(thread, callee, native_actions.guess_python_site(callee),
				       slot)
		       : guess_by_address(callee, address);
}

struct request {
	struct thread *thread;
	handle_t callee;
	uintptr_t address;
};

static void add(void *argument)
{
	const struct request *request = argument;
	bool is_inlined = (request->callee & FRAME_TYPES) == (FRAME_CYG | FRAME_INLINED);
	uint32_t place = functions_id_at(request->thread, request->address - 1,
					 is_inlined ? NATIVE_AS_INLINED : NATIVE_AS_CALL);
	uint32_t site = place ? sites_log(request->callee, place, 0, 0) : 0;

	if (site)
		process_store(&known, sites_key(0, request->address, request->callee), site);
}

uint32_t native_caller_find(struct thread *thread, handle_t callee, uintptr_t address,
			    uintptr_t slot)
{
	if (!(callee & HANDLE_SITED) || thread->stopped)
		return event_operand(callee);
	if (is_from_python(thread, callee, address))
		return sites_refined(thread, callee, native_actions.find_python_site(callee), slot);
	if (!guess_by_address(callee, address))
		runtime_call(add, &(struct request){ thread, callee, address });

	uint32_t site = guess_by_address(callee, address);

	return site ? site : event_operand(callee);
}

/* A key does not tell its address. */
void native_caller_forget(uintptr_t start UNUSED, uintptr_t end UNUSED)
{
	process_erase(&known, 0, UINTPTR_MAX);
}
