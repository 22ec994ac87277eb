#include "utils/stacks/code.h"

#include <sys/param.h>

#include "utils/format/name.h"
#include "utils/format/prefix.h"
#include "utils/stacks/line_table.h"

#define MAX_FRAMES (1u << 18)
#define MAX_LINE_TABLE (16u << 20)
#define FRAME_COST 64

#define CODE_UNIT 2
#define FRAME_OWNER_IS_THREAD 0

#define FROZEN "<frozen "

static uint64_t bytecode_of(const struct cpython *python, const struct python_frame *frame)
{
	const struct python_layout *layout = &python->layout;
	uint64_t own = frame->code + layout->code_bytecode;
	uint64_t copy = layout->frame_copy ? target_get(python->target, uint32_t,
							frame->address + layout->frame_copy)
					   : 0;

	if (!copy)
		return own;

	uint64_t copies = target_word(python->target, own + CODE_COPIES);

	return target_word(python->target, copies + (1 + copy) * sizeof(uint64_t));
}

struct python_frame code_read_frame(const struct cpython *python, uint64_t address)
{
	const struct python_layout *layout = &python->layout;
	struct target *target = python->target;
	struct python_frame frame = {
		.address = address,
		.code = object_referred_to(python, address + layout->frame_code),
		.globals = target_word(target, address + layout->frame_globals),
	};
	uint64_t position = target_word(target, address + layout->frame_position);

	if (layout->version >= PY(3, 11))
		frame.offset = (int64_t)(position - bytecode_of(python, &frame));
	else
		frame.offset =
			(int64_t)(int32_t)position * (layout->version == PY(3, 10) ? CODE_UNIT : 1);
	return frame;
}

/* From 3.11, Python's own tracebacks leave out a frame that has not reached its first line. */
static bool has_begun(const struct cpython *python, const struct python_frame *frame,
		      unsigned owner)
{
	return python->layout.version < PY(3, 11) || owner != FRAME_OWNER_IS_THREAD ||
	       frame->offset >=
		       (int64_t)CODE_UNIT *
			       target_get(python->target, int32_t,
					  frame->code + python->layout.code_firsttraceable);
}

/*
 * From 3.11, one native frame runs a series of Python's. It has a local variable that marks where
 * the series begins: in 3.11 a _PyCFrame, and later a frame that stands for the call from C.
 */
bool code_list_frames(const struct cpython *python, uint64_t thread, python_frames *frames)
{
	const struct python_layout *layout = &python->layout;
	struct target *target = python->target;
	uint64_t at = target_word(target, thread + layout->thread_frame), c_frame = 0;
	size_t anchored = frames->count;

	if (layout->version == PY(3, 11) || layout->version == PY(3, 12)) {
		c_frame = at;
		at = target_word(target, c_frame + layout->c_frame_frame);
	}

	/* A list that goes round comes back to the frame that was seen at a power of two. */
	for (uint64_t steps = 1, seen = 0; at; steps++) {
		unsigned owner = layout->frame_owner
					 ? target_get(target, uint8_t, at + layout->frame_owner)
					 : 0;
		uint64_t anchor = owner >= FRAME_OWNER_IS_C ? at : 0;

		if (at == seen || frames->count == MAX_FRAMES || !target_spend(target, FRAME_COST))
			return false;
		seen = powerof2(steps) ? at : seen;
		if (!anchor) {
			struct python_frame frame = code_read_frame(python, at);

			if (has_begun(python, &frame, owner))
				*array_add(frames) = frame;
		}
		if (layout->frame_is_entry &&
		    target_get(target, uint8_t, at + layout->frame_is_entry)) {
			anchor = c_frame;
			c_frame = target_word(target,
					      c_frame + layout->c_frame_frame + C_FRAME_PREVIOUS);
		}
		while (anchor && anchored < frames->count)
			frames->items[anchored++].anchor = anchor;
		if (!target_read(target, at + layout->frame_back, &at, sizeof(at)))
			return false;
	}
	return true;
}

static const char *text_in(const struct cpython *python, uint64_t code, size_t offset)
{
	return object_text(python, target_word(python->target, code + offset));
}

static bool has_method(const struct cpython *python, uint64_t type, const char *name, uint64_t code)
{
	uint64_t method = object_lookup(python, object_field(python, type, TYPE_DICT), name);

	if (object_is(python, method, "classmethod") || object_is(python, method, "staticmethod") ||
	    object_is(python, method, "property"))
		method = object_field(python, method, 0);
	return method && target_word(python->target, method + python->layout.function_code) == code;
}

/* Before 3.11 code has no qualified name, but a method can be found in its module's classes. */
static const char *qualname_of(const struct cpython *python, const struct python_frame *frame)
{
	if (python->layout.code_qualname)
		return text_in(python, frame->code, python->layout.code_qualname);

	const char *name = text_in(python, frame->code, python->layout.code_name);
	AUTO_FREE address_array globals = { 0 };

	if (name)
		object_items(python, frame->globals, &globals);
	array_for_each(value, &globals)
		if (object_has(python, *value, TYPE_IS_TYPE) &&
		    has_method(python, *value, name, frame->code))
			return stacks_format(python->stacks, "%s.%s",
					     object_name_of_type(python, *value).text, name);
	return name;
}

static const char *module_of(const struct cpython *python, const struct python_frame *frame,
			     const char *file)
{
	if (text_starts_with(file, FROZEN "importlib."))
		return stacks_format(python->stacks, "%.*s",
				     (int)(strlen(file) - strlen(FROZEN ">")),
				     file + strlen(FROZEN));

	const char *module = object_text(python, object_lookup(python, frame->globals, "__name__"));

	return !module ? "" : strcmp(module, "__mp_main__") == 0 ? NAME_MAIN_MODULE : module;
}

/* All but the current line, with the name that a trace has. The name is NULL on failure. */
static struct stack_frame describe_function(const struct cpython *python,
					    const struct python_frame *frame)
{
	const struct python_layout *layout = &python->layout;
	const char *file = text_in(python, frame->code, layout->code_filename);
	const char *qualname = qualname_of(python, frame);
	int flags = target_get(python->target, int32_t, frame->code + layout->code_flags);

	if (!file || !qualname)
		return (struct stack_frame){ 0 };

	const char *module = module_of(python, frame, file);

	return (struct stack_frame){
		.name = stacks_keep(python->stacks, name_compose(module, qualname, file)),
		.file = file,
		.kind = FUNCTION_KIND_PYTHON,
		.function = {
			.module = module,
			.qualname = qualname,
			.line = target_get(python->target, uint32_t, frame->code + layout->code_firstlineno),
			.awaits = flags & CODE_IS_ASYNC_GENERATOR ? AWAITS_AND_YIELDS : flags & CODE_AWAITS ? AWAITS_ONLY : AWAITS_NEVER,
		},
	};
}

static uint32_t line_of(const struct cpython *python, const struct python_frame *frame)
{
	const struct python_layout *layout = &python->layout;
	uint64_t bytes = target_word(python->target, frame->code + layout->code_lines);
	struct line_table table = {
		.size = object_field(python, bytes, 0),
		.version = layout->version,
		.first_line =
			target_get(python->target, int32_t, frame->code + layout->code_firstlineno),
	};

	if (table.size > MAX_LINE_TABLE ||
	    !target_spend(python->target, table.size / sizeof(uint64_t)))
		return 0;

	AUTO_FREE uint8_t *copy = memory_zeroed(table.size + 1, 1);

	table.bytes = copy;
	return target_read(python->target, bytes + layout->object_size + BYTES_DATA, copy,
			   table.size)
		       ? line_table_find(&table, frame->offset)
		       : 0;
}

bool code_describe(struct cpython *python, const struct python_frame *frame,
		   struct stack_frame *described)
{
	const uint64_t key[] = { frame->code, frame->globals, (uint64_t)frame->offset };
	struct stack_frame *place = map_at(&python->places, key, sizeof(key));

	if (!place->name && object_is(python, frame->code, "code")) {
		struct stack_frame *function = map_at(&python->functions, key, 2 * sizeof(*key));

		if (!function->name)
			*function = describe_function(python, frame);
		*place = *function;
		place->line = line_of(python, frame);
	}
	*described = *place;
	described->address = frame->address;
	return place->name != NULL;
}
