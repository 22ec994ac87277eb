#include "libmcount/native/callers.h"

#include "arch/stubs.h"
#include "libmcount/core/regions.h"
#include "libmcount/core/sites.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/native/functions.h"
#include "libmcount/native/native.h"

struct address_map native_callers_known = ADDRESS_MAP_EMPTY;

struct request {
	struct thread *thread;
	handle_t callee;
	uintptr_t address;
	uint32_t otherwise; /* the Python line's site, or 0 */
};

ALWAYS_INLINE bool is_from_python(const struct thread *thread, handle_t callee)
{
	return (callee & HANDLE_BUILTIN) ||
	       (regions_skip(thread, thread_top(thread, thread_state(thread)))->function &
		FRAME_PYTHON);
}

ALWAYS_INLINE uint32_t without_address(const struct request *request)
{
	return request->otherwise ? request->otherwise : event_operand(request->callee);
}

ALWAYS_INLINE uintptr_t key_of(const struct request *request)
{
	return sites_key(request->otherwise, request->address, request->callee);
}

/* The function that made a tail call has left no address behind, but only its stub. */
ALWAYS_INLINE uint32_t guess(const struct request *request, uintptr_t slot)
{
	uintptr_t address = request->address;

	if (request->callee & HANDLE_BUILTIN)
		return sites_refined(request->thread, request->callee, request->otherwise, slot);
	if (arch_is_stub(address) || runtime_contains(address) ||
	    (request->otherwise && objects_in_interpreter(address)))
		return without_address(request);
	return (uint32_t)address_map_get(&native_callers_known, key_of(request));
}

uint32_t native_caller_guess(struct thread *thread, handle_t callee, uintptr_t address,
			     uintptr_t slot)
{
	struct request request = { thread, callee, address, 0 };

	if (is_from_python(thread, callee) &&
	    !(request.otherwise = native_actions.guess_python_site(thread, callee)))
		return 0;
	return guess(&request, slot);
}

static void add(void *argument)
{
	const struct request *request = argument;
	bool is_inlined = (request->callee & FRAME_TYPES) == (FRAME_CYG | FRAME_INLINED);
	uint32_t place = functions_id_at(request->thread, request->address - 1,
					 is_inlined ? NATIVE_AS_INLINED : NATIVE_AS_CALL);
	uint32_t site = place ? sites_log(request->callee, place, 0, request->otherwise) : 0;

	if (site)
		process_store(&native_callers_known, key_of(request), site);
}

uint32_t native_caller_find(struct thread *thread, handle_t callee, uintptr_t address,
			    uintptr_t slot)
{
	struct request request = { thread, callee, address, 0 };

	if (!(callee & HANDLE_SITED) || thread->stopped)
		return event_operand(callee);
	if (is_from_python(thread, callee) &&
	    !(request.otherwise = native_actions.guess_python_site(thread, callee)))
		request.otherwise = native_actions.find_python_site(callee);

	uint32_t site = guess(&request, slot);

	if (!site) {
		runtime_call(add, &request);
		site = guess(&request, slot);
	}
	return site ? site : without_address(&request);
}

/* A key does not tell its address. */
void native_caller_forget(uintptr_t start UNUSED, uintptr_t end UNUSED)
{
	process_erase(&native_callers_known, 0, UINTPTR_MAX);
}
