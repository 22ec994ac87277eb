#include "utils/stacks/merge.h"

#include <inttypes.h>

#include "utils/base/file.h"
#include "utils/format/prefix.h"
#include "utils/symbols/demangle.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"

/* Where a native frame is, relative to Python's. */
enum zone {
	ZONE_ALONE, /* the thread has none */
	ZONE_UNDER,
	ZONE_BETWEEN,
	ZONE_ABOVE,
};

/* Before 3.11, each Python frame has a native frame of the evaluator to itself. */
static void anchor_by_name(struct images *images, const native_frames *native,
			   python_frames *python)
{
	size_t next = 0;

	array_for_each(frame, native) {
		const struct binary_function *function = images_function_at(images, frame->address);

		if (next < python->count && function &&
		    text_starts_with(function->symbol, EVALUATOR))
			python->items[next++].anchor = frame->start;
	}
	for (; next && next < python->count; next++)
		python->items[next].anchor = python->items[next - 1].anchor;
}

static bool is_named(const struct image *image, const char *prefix)
{
	return text_starts_with(path_base(image->path), prefix);
}

static bool is_wanted(const struct merger *merger, uint64_t address, enum zone zone)
{
	const struct image *image = images_at(merger->images, address);

	if (merger->all_frames || !image)
		return true;
	if (is_named(image, "libmcount") || is_named(image, "memfd:libmcount"))
		return false;
	if (image != merger->python->image)
		return zone != ZONE_ABOVE ||
		       !(is_named(image, "libc.") || is_named(image, "libc-") ||
			 is_named(image, "libpthread") || is_named(image, "ld-musl") ||
			 is_named(image, "python"));

	/* The interpreter's ways of calling a function all have that word in their names. */
	const struct binary_function *function = images_function_at(merger->images, address);

	return zone == ZONE_ALONE ||
	       (zone == ZONE_UNDER && !(function && strcasestr(function->symbol, "call")));
}

static struct stack_frame describe(const struct merger *merger, uint64_t address)
{
	struct stacks *stacks = merger->python->stacks;
	const struct image *image = images_at(merger->images, address);
	const struct binary_function *function = images_function_at(merger->images, address);
	struct stack_frame frame = {
		.file = intern_string(&stacks->strings, image ? image->path : ""),
		.kind = FUNCTION_KIND_NATIVE,
	};

	if (!image) {
		frame.name = stacks_format(stacks, "0x%" PRIx64, address);
	} else if (!function) {
		uint64_t start = images_function_start(merger->images, address) ?: address;

		frame.name = stacks_keep(stacks,
					 binary_name_by_address(image->path, start - image->bias));
	} else {
		struct source_line place =
			binary_find_line(image->binary, function, address - image->bias);

		frame.name = stacks_keep(stacks, demangle_name(function->symbol));
		frame.line = place.line;
		if (place.line)
			frame.file = intern_string(&stacks->strings, place.file);
	}
	return frame;
}

bool merge_frames(const struct merger *merger, const native_frames *native, python_frames *python,
		  stack_frames *merged)
{
	size_t next = 0, described = 0;
	struct stack_frame shown;

	if (python->count && merger->python->layout.version < PY(3, 11))
		anchor_by_name(merger->images, native, python);

	/* The turn after the last native frame takes the Python frames that have found no place. */
	for (size_t i = 0; i <= native->count; i++) {
		const struct native_frame *frame = i < native->count ? &native->items[i] : NULL;
		enum zone zone = !python->count		? ZONE_ALONE
				 : !next		? ZONE_UNDER
				 : next < python->count ? ZONE_BETWEEN
							: ZONE_ABOVE;
		size_t end = frame ? next : python->count;

		while (end < python->count && python->items[end].anchor >= frame->start &&
		       python->items[end].anchor < frame->end)
			end++;
		if (frame && is_wanted(merger, frame->address, end > next ? ZONE_BETWEEN : zone))
			*array_add(merged) = describe(merger, frame->address);
		for (; next < end; next++) {
			if (!code_describe(merger->python, &python->items[next], &shown))
				continue;
			*array_add(merged) = shown;
			described++;
		}
	}
	return described == python->count;
}
