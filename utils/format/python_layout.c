#include "utils/format/python_layout.h"
#include "utils/macros.h"

#include <stddef.h>

#define CODE_TO_3_10(flags, name, firstlineno, consts)                                             \
	.object_size = 16, .code_flags = (flags), .code_name = (name), .code_filename = (name)-8,  \
	.code_firstlineno = (firstlineno), .code_consts = (consts), .frame_code = 32,              \
	.frame_globals = 48, .frame_back = 24, .code_argcount = 16, .builtin_vectorcall = 48

#define OUTSIDE_TO_3_11(threads, modules, ident, lines)                                            \
	.interpreter_threads = (threads), .interpreter_modules = (modules),                        \
	.thread_ident = (ident), .code_lines = (lines), .ascii_size = 48, .compact_size = 72,      \
	.text_kind_bit = 2

#define OUTSIDE_TO_3_9(modules, ident, lines)                                                      \
	OUTSIDE_TO_3_11(8, modules, ident, lines), .frame_top = 72, .function_code = 16

#define OUTSIDE_FROM_3_13(head, modules, ident, cached_keys)                                       \
	.interpreter_next = 64, .interpreter_threads = 72, .interpreter_modules = (modules),       \
	.thread_ident = (ident), .type_cached_keys = (head) + (cached_keys), .task_waiter = 8

/* Free-threading gives each thread a copy of the bytecode, and `interned` a byte of its own. */
#define OUTSIDE_FROM_3_14(head, ident, cached_keys)                                                \
	OUTSIDE_FROM_3_13(head, 96, ident, cached_keys),                                           \
		.code_bytecode = (head) == 32 ? 232 : 208, .frame_copy = (head) == 32 ? 72 : 0,    \
		.text_kind_bit = (head) == 32 ? 8 : 2

/* `head` is the size of an object's header, which free-threading doubles. */
#define CODE_FROM_3_11(head, firstlineno, firsttraceable)                                          \
	.object_size = (head), .free_threaded = (head) == 32, .code_flags = (head) + 32,           \
	.code_filename = (head) + 96, .code_name = (head) + 104, .code_qualname = (head) + 112,    \
	.code_consts = (head) + 8, .code_firstlineno = (head) + (firstlineno),                     \
	.code_argcount = (head) + (firstlineno)-16,                                                \
	.code_firsttraceable = (head) + (firsttraceable), .frame_state = -5,                       \
	.frame_object_frame = (head) + 8, .builtin_vectorcall = (head) + 32,                       \
	.thread_interpreter = THREAD_INTERPRETER, .frame_top = 64

#define FROM_3_12(head, firsttraceable, monitoring, active)                                        \
	CODE_FROM_3_11(head, 52, firsttraceable),                                                  \
		.code_monitoring = (head) + (monitoring), .generator_frame = (head) + 56,          \
		.monitoring_active = (active), .code_extra = (head) + (firsttraceable) + 8,        \
		.frame_code = 0, .frame_back = 8, .frame_globals = 24, .frame_position = 56,       \
		.code_lines = (head) + 120, .ascii_size = (head) + 24, .compact_size = (head) + 40

#define RELEASE_3_13(head)                                                                         \
	PY(3, 13), FROM_3_12(head, 168, 160, 10), OUTSIDE_FROM_3_13(head, 88, 152, 864),           \
		.code_bytecode = (head) + 184, .text_kind_bit = 2, .thread_tracing = 60,           \
		.frame_owner = 70, .frame_locals = 72, .first_suspended = -2,                      \
		.last_suspended = -1, .thread_profile = 80, .thread_what_event = 64,               \
		.thread_frame = 72, .thread_c_recursion = 52

#define RELEASE_3_14(head, owner)                                                                  \
	PY(3, 14), FROM_3_12(head, 176, 160, 11), OUTSIDE_FROM_3_14(head, 152, 864),               \
		.thread_task = 864, .thread_tracing = 60, .frame_owner = (owner),                  \
		.frame_locals = 80, .first_suspended = -2, .last_suspended = -1,                   \
		.thread_profile = 80, .thread_what_event = 64, .thread_frame = 72

#define RELEASE_3_15(head, owner)                                                                  \
	PY(3, 15), FROM_3_12(head, 176, 160, 16), OUTSIDE_FROM_3_14(head, 176, 872),               \
		.thread_task = 1032, .thread_tracing = 64, .frame_owner = (owner),                 \
		.frame_locals = 80, .first_suspended = 1, .last_suspended = 3,                     \
		.thread_profile = 104, .thread_what_event = 68, .thread_frame = 72

static const struct python_layout layouts[] = {
	{ PY(2, 7), CODE_TO_3_10(28, 88, 96, 40), .frame_position = 120, .frame_state = 72,
	  .frame_locals = 376, .thread_interpreter = 8, .thread_frame = 16, .thread_profile = 40,
	  .thread_tracing = 28 },
	{ PY(3, 6), OUTSIDE_TO_3_9(16, 152, 112), CODE_TO_3_10(32, 104, 36, 48),
	  .frame_position = 120, .frame_state = 72, .frame_locals = 376,
	  .interpreter_eval_frame = 112, .thread_interpreter = 16, .thread_frame = 24,
	  .thread_profile = 48, .thread_tracing = 40 },
	{ PY(3, 7), OUTSIDE_TO_3_9(40, 176, 112), CODE_TO_3_10(32, 104, 36, 48), .code_extra = 136,
	  .frame_position = 104, .frame_state = 72, .frame_locals = 360,
	  .interpreter_eval_frame = 464, .thread_tracing = 44, .thread_interpreter = 16,
	  .thread_frame = 24, .thread_profile = 56 },
	{ PY(3, 8), OUTSIDE_TO_3_9(56, 176, 120), CODE_TO_3_10(36, 112, 40, 56), .code_extra = 144,
	  .frame_position = 104, .frame_state = 72, .frame_locals = 360,
	  .interpreter_eval_frame = 568, .thread_tracing = 44, .thread_use_tracing = 48,
	  .tracer_count = 588, .thread_interpreter = 16, .thread_frame = 24, .thread_profile = 56 },
	{ PY(3, 9), OUTSIDE_TO_3_9(856, 176, 120), CODE_TO_3_10(36, 112, 40, 56), .code_extra = 144,
	  .frame_position = 104, .frame_state = 72, .frame_locals = 360, .thread_interpreter = 16,
	  .thread_frame = 24, .thread_profile = 56, .thread_tracing = 44, .thread_use_tracing = 48,
	  .tracer_count = 68 },
	{ PY(3, 10), OUTSIDE_TO_3_11(8, 856, 176, 120), .frame_top = 80, .function_code = 48,
	  CODE_TO_3_10(36, 112, 40, 56), .code_extra = 144, .frame_position = 96,
	  .frame_state = 108, .frame_locals = 352, .first_suspended = -1, .last_suspended = -1,
	  .thread_interpreter = 16, .thread_frame = 24, .thread_profile = 56, .thread_tracing = 44,
	  .thread_use_tracing = 48 },
	{ PY(3, 11),
	  OUTSIDE_TO_3_11(16, 888, 152, 136),
	  .frame_is_entry = 68,
	  .type_cached_keys = 872,
	  CODE_FROM_3_11(16, 56, 152),
	  .code_extra = 176,
	  .code_bytecode = 184,
	  .generator_frame = 80,
	  .frame_code = 32,
	  .frame_globals = 8,
	  .frame_position = 56,
	  .frame_owner = 69,
	  .frame_locals = 72,
	  .first_suspended = -1,
	  .last_suspended = -1,
	  .frame_back = 48,
	  .thread_frame = 56,
	  .c_frame_frame = 8,
	  .function_version = 128,
	  .interpreter_threads_made = 8,
	  .thread_tracing = 44,
	  .thread_use_tracing = 56,
	  .thread_profile = 64 },
	{ PY(3, 12), FROM_3_12(16, 160, 152, 15), .thread_tracing = 44, .frame_owner = 70,
	  .frame_locals = 72, .first_suspended = -1, .last_suspended = -1, .thread_profile = 64,
	  .thread_what_event = 48, .thread_frame = 56, .thread_c_recursion = 36,
	  .interpreter_threads = 72, .interpreter_modules = 944, .thread_ident = 136,
	  .code_bytecode = 192, .text_kind_bit = 2, .type_cached_keys = 880 },
	{ RELEASE_3_13(16) },
	{ RELEASE_3_13(32) },
	{ RELEASE_3_14(16, 74) },
	{ RELEASE_3_14(32, 78) },
	{ RELEASE_3_15(16, 74) },
	{ RELEASE_3_15(32, 78) },
};

const struct python_layout *python_layout_find(int version, bool free_threaded)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].version == version && layouts[i].free_threaded == free_threaded)
			return &layouts[i];
	return NULL;
}
