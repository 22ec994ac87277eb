/*
 * The facts about each CPython release's private structures. The tests check every row against
 * that release's own headers. The runtime reads its own process with them, and xtrace stacks
 * another. Fields are byte offsets, 0 where a release has no use for one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PY(major, minor) ((major)*100 + (minor))

struct python_layout {
	uint16_t version; /* PY(major, minor) */
	bool free_threaded;
	uint16_t object_size;

	uint16_t code_flags, code_name, code_filename, code_firstlineno;
	uint16_t code_extra; /* 3.7+ */
	uint16_t code_consts, code_argcount;
	uint16_t code_qualname, code_firsttraceable; /* 3.11+ */
	uint16_t code_bytecode;			     /* 3.11+ */
	uint16_t code_monitoring,
		monitoring_active; /* 3.12+: a pointer, and a field where it points */

	/* A PyFrameObject up to 3.10, and a _PyInterpreterFrame after. */
	uint16_t frame_code, frame_globals;
	uint16_t frame_position; /* f_lasti to 3.10; then a pointer to an instruction */
	uint16_t frame_owner;	 /* 3.11+ */
	uint16_t frame_back;
	uint16_t frame_locals;

	/* To 3.9, f_stacktop. Then a state byte, which from 3.11 is the enclosing generator's. */
	int16_t frame_state;
	int8_t first_suspended, last_suspended; /* the states of a generator that has yielded */

	uint16_t frame_object_frame; /* 3.11+: from a PyFrameObject to its _PyInterpreterFrame */
	uint16_t function_version;   /* 3.11 */
	uint16_t builtin_vectorcall; /* 3.8+ */
	uint16_t interpreter_eval_frame;   /* 3.6 to 3.8; later there is a setter */
	uint16_t interpreter_threads_made; /* 3.11 */

	uint16_t thread_interpreter, thread_profile;
	uint16_t thread_frame;	    /* the running frame, or in 3.11 and 3.12 a _PyCFrame */
	uint16_t c_frame_frame;	    /* 3.11 and 3.12: the running frame in a _PyCFrame */
	uint16_t thread_what_event; /* 3.12+ */
	uint16_t thread_tracing;
	uint16_t thread_c_recursion; /* 3.12 and 3.13 */
	uint16_t thread_task; /* 3.14+: the running asyncio task, which comes just after its loop */
	uint16_t thread_use_tracing; /* 3.8 to 3.11: that flag, or from 3.10 a pointer to it */
	uint16_t tracer_count; /* `tracing_possible`: in 3.8's runtime, and in 3.9's interpreter */

	/* 3.11+: from a coroutine to its frame. Before, a pointer to that follows the header. */
	uint16_t generator_frame;

	/*
	 * The rest are for reading from outside, where no function can be called. From 3.13, patch
	 * releases move the interpreter's fields, so these three say where in _Py_DebugOffsets the
	 * offsets are.
	 */
	uint16_t interpreter_next, interpreter_threads, interpreter_modules;
	uint16_t thread_ident; /* its pthread_t */
	uint16_t code_lines;
	uint16_t frame_top; /* of its values: a depth from 3.10 to 3.13, and otherwise a pointer */
	uint16_t frame_is_entry; /* 3.11 */
	uint16_t frame_copy;	 /* 3.14t+: which of the threads' copies of the bytecode it runs */
	uint16_t ascii_size, compact_size; /* of a str's header, which its characters follow */
	uint16_t text_kind_bit; /* in its state; the flags `compact` and `ascii` follow the kind */
	uint16_t type_cached_keys; /* 3.11+ */
	uint16_t function_code;	   /* to 3.10 */
	uint16_t task_waiter; /* past the size of a Future; the coroutine and the name follow */
};

/* `thread_interpreter` from 3.6, for hot paths. */
#define THREAD_INTERPRETER 16

#define THREAD_NEXT 8

/* 3.11+: in a thread state, past `thread_ident`. */
#define THREAD_NATIVE_ID 8

/* 3.11 and 3.12: in a _PyCFrame, past `c_frame_frame`. */
#define C_FRAME_PREVIOUS 8

/* 3.10: in a frame, past `frame_top`. */
#define FRAME_VALUES (-16)

/* In a thread state, past `thread_profile`. */
#define THREAD_TRACE_FUNCTION 8
#define THREAD_TRACE_OBJECT 24

/* From 3.12, a frame whose `frame_owner` is at least this stands for a call from C. */
#define FRAME_OWNER_IS_C 3

/* How much later than `thread_task` a patch release may have that field. */
#define THREAD_TASK_DRIFT 32u

/* Offsets in a type object, past the object header. The same in every release. */
#define TYPE_NAME 8
#define TYPE_BASICSIZE 16
#define TYPE_DEALLOC 32
#define TYPE_VECTORCALL_OFFSET 40 /* 3.8+ */
#define TYPE_AS_NUMBER 80
#define TYPE_AS_SEQUENCE 88
#define TYPE_AS_MAPPING 96
#define TYPE_CALL 112
#define TYPE_FLAGS 152
#define TYPE_TRAVERSE 168
#define TYPE_COMPARE 184
#define TYPE_METHODS 216
#define TYPE_GETSET 232
#define TYPE_BASE 240
#define TYPE_DICT 248
#define TYPE_DICTOFFSET 272
#define TYPE_INIT 280
#define TYPE_NEW 296
#define TYPE_MRO 328
#define TYPE_VECTORCALL 384 /* 3.9+ */

/* Bits of tp_flags. */
#define TYPE_HAS_INLINE_VALUES (1ul << 2) /* 3.13+ */
#define TYPE_HAS_MANAGED_DICT (1ul << 4)  /* 3.11+ */
#define TYPE_IS_IMMUTABLE (1ul << 8)
#define TYPE_IS_ON_HEAP (1ul << 9)
#define TYPE_IS_INT (1ul << 24)
#define TYPE_IS_LIST (1ul << 25)
#define TYPE_IS_TUPLE (1ul << 26)
#define TYPE_IS_BYTES (1ul << 27)
#define TYPE_IS_TEXT (1ul << 28)
#define TYPE_IS_DICT (1ul << 29)
#define TYPE_IS_TYPE (1ul << 31)

/* Offsets in a PyCFunctionObject, past the header. */
#define BUILTIN_DEFINITION 0
#define BUILTIN_SELF 8
#define BUILTIN_MODULE 16

/* Bits of co_flags. */
#define CODE_IS_OPTIMIZED 0x1
#define CODE_IS_GENERATOR 0x2a0
#define CODE_AWAITS 0x380
#define CODE_IS_ASYNC_GENERATOR 0x200

/* In a code object, past co_consts. */
#define CODE_NAMES 8
#define CODE_BYTES (-8) /* co_code, to 3.10 */

/* 3.11+: in a code object, past co_filename. */
#define CODE_LOCAL_NAMES (-16)

/* 3.11+: in a frame. */
#define FRAME_FUNCTION(version) ((version) == PY(3, 11) ? 0 : 16)

/* 3.14t+: in a code object, past `code_bytecode`. The array of copies begins with its size. */
#define CODE_COPIES (-8)

/* In a str, past the header. */
#define TEXT_STATE 16

/* In a dict and in a set, past the header. */
#define DICT_KEYS 16
#define DICT_VALUES 24
#define SET_MASK 16
#define SET_TABLE 24

/* 3.11+: in a dict's keys. */
#define KEYS_INDEX_BITS 9
#define KEYS_KIND 10
#define KEYS_COUNT 24
#define KEYS_INDEXES 32

/* 3.13+: in an instance's values. */
#define VALUES_ARE_VALID 3
#define VALUES_ITEMS 8

/* 3.11+: from an instance to its managed dict. In 3.11, its values are a word before that. */
#define MANAGED_DICT(free_threaded) ((free_threaded) ? -8 : -24)

/* In a bytes object, past the header. */
#define BYTES_DATA 16

/* In a PyListObject, past the header. */
#define LIST_ITEMS 8

/* In the header of a free-threaded build's object. */
#define OBJECT_MUTEX 10

/* In a PyWeakReference, past the header. */
#define WEAK_OBJECT 0

/* NULL for a release that is not known. */
const struct python_layout *python_layout_find(int version, bool free_threaded);
