#include "libmcount/features/lines/positions.h"

#include <sys/param.h>

#include "libmcount/cpython/objects.h"
#include "libmcount/python/hooks.h"
#include "utils/format/lines.h"

/* A code object's offsets have consecutive slots, so its own lines do not displace each other. */
#define SLOTS (1u << 15)

/* A slot is | tag: 32 | length: 6 | line: 26 |, so that threads need no lock. */
#define LINE_BITS 26

/*
 * Before 3.10, Python searches its table of lines from the start at each new line. This many bytes
 * of code have about three entries there, which take as long as one step of a line's length.
 */
#define SEARCHED_IN_A_STEP 32

static _Atomic uint64_t slots[SLOTS];

static uint64_t hash_of(PyObject *code)
{
	return (uintptr_t)code * 0x9e3779b97f4a7c15u;
}

static _Atomic uint64_t *slot_of(PyObject *code, long offset)
{
	return &slots[((hash_of(code) >> 48) + (uint64_t)offset) % SLOTS];
}

static uint32_t tag_of(PyObject *code, long offset)
{
	return (uint32_t)((hash_of(code) >> 17) + (uint64_t)offset / SLOTS) << 1 | 1;
}

/* In bytes. */
static long size_of(PyObject *code)
{
	if (python.layout.version >= PY(3, 11))
		return 2 * OBJECT_FIELD(ssize_t, code, 0);
	return OBJECT_FIELD(ssize_t,
			    PY_FIELD(PyObject *, code, python.layout.code_consts + CODE_BYTES), 0);
}

void positions_forget(PyObject *code)
{
	for (long offset = MIN(size_of(code), (long)SLOTS); offset--;)
		atomic_store_explicit(slot_of(code, offset), 0, memory_order_relaxed);
}

struct search {
	PyObject *code;
	long offset;
	uint64_t slot;
};

static void fill_slot(void *argument)
{
	struct search *search = argument;
	long end = python.layout.version < PY(3, 12) ? size_of(search->code) : 0;
	int line = python.code_line(search->code, (int)search->offset);
	uint64_t length = python.layout.version < PY(3, 10)
				  ? MIN(search->offset / SEARCHED_IN_A_STEP, LINE_MAX_LENGTH)
				  : 0;

	for (long at = search->offset; at < end && length < LINE_MAX_LENGTH &&
				       python.code_line(search->code, (int)at) == line;
	     at += LINE_LENGTH_STEP)
		length++;
	search->slot = (uint64_t)tag_of(search->code, search->offset) << 32 | length << LINE_BITS |
		       MIN((uint32_t)MAX(line, 0), LINE_MAX_NUMBER + 1);
	atomic_store_explicit(slot_of(search->code, search->offset), search->slot,
			      memory_order_relaxed);
}

struct position positions_find(PyObject *code, long offset)
{
	uint64_t slot = atomic_load_explicit(slot_of(code, offset), memory_order_relaxed);

	if (unlikely(slot >> 32 != tag_of(code, offset))) {
		struct search search = { code, offset, 0 };

		runtime_call(fill_slot, &search);
		slot = search.slot;
	}
	return (struct position){ slot % (1u << LINE_BITS), (uint32_t)slot >> LINE_BITS };
}

struct position positions_of_frame(PyObject *frame)
{
	PyObject *code = hooks_frame_code(frame);

	return positions_find(code, MAX(python_frame_offset(frame, code), 0));
}
