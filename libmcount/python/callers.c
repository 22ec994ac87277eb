#include "libmcount/python/callers.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/core/owned_keys.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/python.h"
#include "utils/format/name.h"

struct address_map callers_known = ADDRESS_MAP_EMPTY;

static struct owned_keys by_code = OWNED_KEYS_OF(&callers_known);

/* A thread state that has been found to be this thread's. It is only compared. */
static THREAD_LOCAL PyObject *own_state;

static void forget(void *code)
{
	owned_keys_forget(&by_code, code);
}

void callers_forget_code(PyObject *code)
{
	if (owned_keys_has(&by_code, code))
		runtime_call(forget, code);
}

static void forget_all(void)
{
	owned_keys_forget_all(&by_code);
}

void callers_forget_all(void)
{
	if (callers_known.table->used)
		runtime_run(forget_all);
}

void callers_remember(PyObject *code, uintptr_t key, uint64_t site)
{
	process_lock();
	code_watch_frees();
	process_unlock();
	owned_keys_set(&by_code, code, key, site);
}

bool callers_has_begun(PyObject *frame)
{
	PyObject *code = hooks_frame_code(frame);

	return python.layout.version < PY(3, 11) ||
	       python_frame_offset(frame, code) >=
		       2 * PY_FIELD(int, code, python.layout.code_firsttraceable);
}

/* Without the GIL, only the package's plain functions can be told. */
static bool is_of_api(PyObject *frame, bool has_gil)
{
	PyObject *code = hooks_frame_code(frame);
	AUTO_FREE char *module = has_gil ? code_module(code, hooks_frame_globals(frame)) : NULL;

	return code_get(code) == CODE_SILENT || (module && strcmp(module, NAME_API_MODULE) == 0);
}

/* What `callers_known` is to hold for the frame, or 0. */
static uint64_t decide(PyObject *frame, handle_t callee, bool has_gil)
{
	PyObject *code = hooks_frame_code(frame);
	int offset = python_frame_offset(frame, code);

	if (!callers_has_begun(frame) || is_of_api(frame, has_gil))
		return CALLERS_PASS;

	/* A subinterpreter calls builtins before it has our hook, or a place for code's handles. */
	bool may_name = has_gil && (code_is_handle(code_get(code)) || python_is_in_main());
	uintptr_t caller =
		may_name ? code_handle(code, hooks_frame_globals(frame)) : code_get(code);
	int line = python.code_line(code, offset);

	if (!code_is_handle(caller))
		return 0;
	return line > 0 ? sites_log(callee, event_operand(caller), (uint32_t)line, 0)
			: event_operand(callee);
}

struct request {
	PyObject *frame;
	handle_t callee;
	uint32_t site;
	bool has_gil;
};

static void find(void *argument)
{
	struct request *request = argument;
	uint64_t site = CALLERS_PASS;

	for (PyObject *frame = request->frame; frame && site == CALLERS_PASS;
	     frame = python_outer_frame(frame)) {
		if (callers_is_entry_frame(frame))
			continue;

		uintptr_t key = callers_key(frame, request->callee);

		site = address_map_get(&callers_known, key);
		if (!site && (site = decide(frame, request->callee, request->has_gil)))
			callers_remember(hooks_frame_code(frame), key, site);
	}
	request->site = (uint32_t)site;
}

uint32_t callers_find(PyObject *frame, handle_t callee)
{
	struct request request = { frame, callee, callers_guess(frame, callee), true };

	if (!request.site)
		objects_call(find, &request);
	return request.site ? request.site : event_operand(callee);
}

PyObject *callers_of_running(PyObject *thread_state, PyObject *code)
{
	PyObject *frame = python_frame_in(thread_state);

	return frame && hooks_frame_code(frame) == code ? python_outer_frame(frame) : NULL;
}

uint32_t callers_guess_running(const struct thread *thread, handle_t callee)
{
	PyObject *state = thread_top_owner(thread);

	if (!state && (callee & HANDLE_BUILTIN) && python_running_state() == own_state)
		state = own_state;
	return likely(state) ? callers_guess(python_frame_in(state), callee) : 0;
}

/*
 * A thread that has let go of the GIL, as ctypes does, may still read its own frames and their
 * code. A free-threaded build may lock the code to find a line, which such a thread must not do.
 */
static void find_running(void *argument)
{
	struct request *request = argument;

	if (objects_may_be_used()) {
		own_state = python_running_state();
		request->site = callers_find(python_frame_in(own_state), request->callee);
		return;
	}

	PyObject *state = python.layout.free_threaded || !python.is_initialized()
				  ? NULL
				  : python.own_thread();

	request->frame = state ? python_frame_in(state) : NULL;
	request->site = callers_guess(request->frame, request->callee);
	if (!request->site)
		runtime_call(find, request);
}

uint32_t callers_find_running(handle_t callee)
{
	struct request request = { .callee = callee };

	if (callee & HANDLE_BUILTIN)
		find_running(&request);
	else
		arch_call_preserving(find_running, &request);
	return request.site ? request.site : event_operand(callee);
}
