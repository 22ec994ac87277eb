#include "libmcount/python/calling.h"

#include <string.h>

#include "libmcount/cpython/objects.h"
#include "libmcount/python/callers.h"
#include "libmcount/python/hooks.h"

/* Opcodes, with 0 for one that a release lacks. A row holds up to its `last` release. */
static const struct opcodes {
	int last;
	uint8_t call, call_method, call_with_keywords, call_unpacking;
	uint8_t load_keywords; /* comes just before the call, and has the index of a constant */
	uint8_t precall, extend;
} releases[] = {
	{ PY(3, 10), 131, 161, 141, 142, 100, 0, 144 },
	{ PY(3, 11), 171, 0, 0, 142, 172, 166, 144 },
	{ PY(3, 12), 171, 0, 0, 142, 172, 0, 144 },
	{ PY(3, 13), 53, 0, 57, 54, 83, 0, 71 },
	{ PY(3, 14), 52, 0, 55, 4, 82, 0, 69 },
	{ PY(3, 15), 50, 0, 53, 4, 81, 0, 67 },
};

struct instruction {
	int opcode; /* -1 before the first */
	size_t argument;
};

/* Takes the last instruction that begins before `*end`, and moves to its start. A cache is zeros.
 */
static struct instruction step_back(const struct opcodes *opcodes, const uint8_t *bytes,
				    size_t *end)
{
	struct instruction instruction = { -1, 0 };

	while (*end && !bytes[*end - 2])
		*end -= 2;
	if (*end) {
		*end -= 2;
		instruction = (struct instruction){ bytes[*end], bytes[*end + 1] };
	}
	for (unsigned shift = 8; *end && bytes[*end - 2] == opcodes->extend && shift < 32;
	     shift += 8) {
		*end -= 2;
		instruction.argument |= (size_t)bytes[*end + 1] << shift;
	}
	return instruction;
}

struct request {
	PyObject *caller;
	PyObject *code;
	size_t count;
	uintptr_t key;
	union {
		struct calling calling;
		uint64_t word;
	};
};

static void match_keywords(struct request *request, PyObject *keywords)
{
	AUTO_RELEASE PyObject *names = python.attribute(request->code, "co_varnames");
	size_t first = 0;

	/* A positional-only parameter's name is free for **kwargs. */
	if (python.layout.version >= PY(3, 8))
		first = (size_t)PY_FIELD(int, request->code,
					 python.layout.code_argcount + sizeof(int));
	for (ssize_t i = 0; i < python.tuple_size(keywords); i++) {
		size_t at = names ? first : request->count;

		while (at < request->count &&
		       python.text_order(python.tuple_get(keywords, i),
					 python.tuple_get(names, (ssize_t)at)))
			at++;
		if (at < request->count)
			request->calling.keywords |= (uint64_t)1 << at;
		else
			request->calling.has_other_keywords = true;
	}
}

/* `end` is just past the instruction that is running. */
static enum calling_style decode(struct request *request, const struct opcodes *opcodes,
				 const uint8_t *bytes, size_t end)
{
	struct instruction call = step_back(opcodes, bytes, &end);
	struct instruction before = step_back(opcodes, bytes, &end);

	if (call.opcode == opcodes->call_unpacking || call.opcode == opcodes->precall ||
	    call.opcode == opcodes->extend)
		return CALLING_UNKNOWN;
	if (call.opcode != opcodes->call && call.opcode != opcodes->call_method &&
	    call.opcode != opcodes->call_with_keywords)
		return CALLING_IMPLIED;
	if (before.opcode == opcodes->precall)
		before = step_back(opcodes, bytes, &end);

	bool loads_keywords = before.opcode == opcodes->load_keywords;

	if (opcodes->call_with_keywords ? call.opcode == opcodes->call_with_keywords
					: loads_keywords) {
		PyObject *constants = PY_FIELD(PyObject *, hooks_frame_code(request->caller),
					       python.layout.code_consts);
		PyObject *keywords = loads_keywords
					     ? python.tuple_get(constants, (ssize_t)before.argument)
					     : NULL;

		if (!keywords || python_type(keywords) != python.tuple_type)
			return CALLING_UNKNOWN;
		match_keywords(request, keywords);
		call.argument -= (size_t)python.tuple_size(keywords);
	}
	request->calling.positional = (uint8_t)call.argument;
	return call.argument <= UINT8_MAX ? CALLING_PLAIN : CALLING_UNKNOWN;
}

/* co_code has the instructions as they were compiled, with none specialised or instrumented. */
static void learn(void *argument)
{
	struct request *request = argument;
	PyObject *code = hooks_frame_code(request->caller);
	AUTO_RELEASE PyObject *bytes = python.attribute(code, "co_code");
	size_t end = (size_t)python_frame_offset(request->caller, code) + 2;
	const struct opcodes *opcodes = releases;

	while (opcodes < releases + COUNT_OF(releases) && opcodes->last < python.layout.version)
		opcodes++;
	request->calling.style =
		opcodes < releases + COUNT_OF(releases) && bytes &&
				end <= OBJECT_FIELD(size_t, bytes, 0)
			? decode(request, opcodes, &OBJECT_FIELD(uint8_t, bytes, BYTES_DATA), end)
			: CALLING_UNKNOWN;
	callers_remember(code, request->key, request->word);
}

struct calling calling_find(PyObject *caller, handle_t callee, PyObject *code, size_t count)
{
	while (caller && (callers_is_entry_frame(caller) || !callers_has_begun(caller)))
		caller = python_outer_frame(caller);
	if (!caller || count > CALLING_MAX_PARAMETERS)
		return (struct calling){ .style = CALLING_UNKNOWN };

	/* No Python function's handle has all these bits, so no site has this key. */
	struct request request = {
		caller, code, count, callers_key(caller, callee | FRAME_TYPES), {}
	};

	request.word = address_map_get(&callers_known, request.key);
	if (!request.word)
		objects_call(learn, &request);
	return request.calling;
}
