#include "libmcount/cpython/layout.h"
#include "utils/macros.h"

#include <stddef.h>

#define CODE_TO_3_10(flags, name, firstlineno, consts)                                             \
	.object_size = 16, .code_flags = (flags), .code_name = (name), .code_filename = (name)-8,  \
	.code_firstlineno = (firstlineno), .code_consts = (consts), .frame_code = 32,              \
	.frame_globals = 48, .frame_back = 24, .code_argcount = 16, .builtin_vectorcall = 48

/* `head` is the size of an object's header, which free-threading doubles. */
#define CODE_FROM_3_11(head, firstlineno, firsttraceable)                                          \
	.object_size = (head), .free_threaded = (head) == 32, .code_flags = (head) + 32,           \
	.code_filename = (head) + 96, .code_name = (head) + 104, .code_qualname = (head) + 112,    \
	.code_consts = (head) + 8, .code_firstlineno = (head) + (firstlineno),                     \
	.code_argcount = (head) + (firstlineno)-16,                                                \
	.code_firsttraceable = (head) + (firsttraceable), .frame_state = -5,                       \
	.frame_object_frame = (head) + 8, .builtin_vectorcall = (head) + 32,                       \
	.thread_interpreter = THREAD_INTERPRETER

#define FROM_3_12(head, firsttraceable, monitoring, active)                                        \
	CODE_FROM_3_11(head, 52, firsttraceable),                                                  \
		.code_monitoring = (head) + (monitoring), .generator_frame = (head) + 56,          \
		.monitoring_active = (active), .code_extra = (head) + (firsttraceable) + 8,        \
		.frame_code = 0, .frame_back = 8, .frame_globals = 24, .frame_position = 56

#define RELEASE_3_13(head)                                                                         \
	PY(3, 13), FROM_3_12(head, 168, 160, 10),                                                  \
		.thread_tracing = 60, .frame_owner = 70, .frame_locals = 72,                       \
		.first_suspended = -2, .last_suspended = -1, .thread_profile = 80,                 \
		.thread_what_event = 64, .thread_frame = 72, .thread_c_recursion = 52

#define RELEASE_3_14(head, owner)                                                                  \
	PY(3, 14), FROM_3_12(head, 176, 160, 11),                                                  \
		.thread_task = 864, .thread_tracing = 60, .frame_owner = (owner),                  \
		.frame_locals = 80, .first_suspended = -2, .last_suspended = -1,                   \
		.thread_profile = 80, .thread_what_event = 64, .thread_frame = 72

#define RELEASE_3_15(head, owner)                                                                  \
	PY(3, 15), FROM_3_12(head, 176, 160, 16),                                                  \
		.thread_task = 1032, .thread_tracing = 64, .frame_owner = (owner),                 \
		.frame_locals = 80, .first_suspended = 1, .last_suspended = 3,                     \
		.thread_profile = 104, .thread_what_event = 68, .thread_frame = 72

static const struct python_layout layouts[] = {
	{ PY(2, 7), CODE_TO_3_10(28, 88, 96, 40), .frame_position = 120, .frame_state = 72,
	  .frame_locals = 376, .thread_interpreter = 8, .thread_frame = 16, .thread_profile = 40,
	  .thread_tracing = 28 },
	{ PY(3, 6), CODE_TO_3_10(32, 104, 36, 48), .frame_position = 120, .frame_state = 72,
	  .frame_locals = 376, .interpreter_eval_frame = 112, .thread_interpreter = 16,
	  .thread_frame = 24, .thread_profile = 48, .thread_tracing = 40 },
	{ PY(3, 7), CODE_TO_3_10(32, 104, 36, 48), .code_extra = 136, .frame_position = 104,
	  .frame_state = 72, .frame_locals = 360, .interpreter_eval_frame = 464,
	  .thread_tracing = 44, .thread_interpreter = 16, .thread_frame = 24,
	  .thread_profile = 56 },
	{ PY(3, 8), CODE_TO_3_10(36, 112, 40, 56), .code_extra = 144, .frame_position = 104,
	  .frame_state = 72, .frame_locals = 360, .interpreter_eval_frame = 568,
	  .thread_tracing = 44, .thread_use_tracing = 48, .tracer_count = 588,
	  .thread_interpreter = 16, .thread_frame = 24, .thread_profile = 56 },
	{ PY(3, 9), CODE_TO_3_10(36, 112, 40, 56), .code_extra = 144, .frame_position = 104,
	  .frame_state = 72, .frame_locals = 360, .thread_interpreter = 16, .thread_frame = 24,
	  .thread_profile = 56, .thread_tracing = 44, .thread_use_tracing = 48,
	  .tracer_count = 68 },
	{ PY(3, 10), CODE_TO_3_10(36, 112, 40, 56), .code_extra = 144, .frame_position = 96,
	  .frame_state = 108, .frame_locals = 352, .first_suspended = -1, .last_suspended = -1,
	  .thread_interpreter = 16, .thread_frame = 24, .thread_profile = 56, .thread_tracing = 44,
	  .thread_use_tracing = 48 },
	{ PY(3, 11),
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
	  .thread_what_event = 48, .thread_frame = 56, .thread_c_recursion = 36 },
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
