#include "utils/stacks/cpython.h"

#include <ctype.h>
#include <sys/param.h>

#include "utils/base/file.h"
#include "utils/format/prefix.h"
#include "utils/stacks/code.h"

#define MAX_DATA_SIZE (16u << 20)
#define MAX_INTERPRETERS 1024
#define MAX_THREADS (1u << 17)

#define DEBUG_OFFSETS_COOKIE "xdebugpy"

/* An image's variables, terminated. */
struct data {
	char *bytes;
	size_t size;
	uint64_t start;
};

static struct data read_data(struct images *images, const struct image *image)
{
	struct data data = { .start = image->data - image->data % sizeof(uint64_t) };

	data.size = MIN(image->end - data.start, MAX_DATA_SIZE);
	data.bytes = memory_zeroed(data.size + 1, 1);

	/* There may be a hole between two segments. */
	array_for_each(mapping, &images->mappings) {
		uint64_t start = MAX(mapping->start, data.start);
		uint64_t end = MIN(mapping->end, data.start + data.size);

		if (start < end && mapping->is_writable)
			target_read(images->target, start, data.bytes + (start - data.start),
				    end - start);
	}
	return data;
}

void cpython_list_pointers(struct images *images, const struct image *image,
			   address_array *pointers)
{
	AUTO_FREE struct data data = read_data(images, image);

	for (size_t i = 0; i < data.size / sizeof(uint64_t); i++) {
		uint64_t word = ((const uint64_t *)data.bytes)[i];
		const struct mapping *mapping = word ? images_mapping_at(images, word) : NULL;

		if (mapping && mapping->is_writable && word % sizeof(uint64_t) == 0)
			*array_add(pointers) = word;
	}
}

/* Py_GetVersion() leaves sys.version in a variable: "3.11.2 (main, Apr 28 2025, ...) [GCC ...]". */
static const char *find_version(const struct data *data)
{
	for (const char *at = data->bytes; at < data->bytes + data->size; at += strlen(at) + 1) {
		const char *compiler = strstr(at, "[GCC") ?: strstr(at, "[Clang");

		for (; compiler && at < compiler; at++)
			if (isdigit((unsigned char)at[0]) && at[1] == '.' &&
			    isdigit((unsigned char)at[2]))
				return at;
	}
	return NULL;
}

static const struct python_layout *layout_of(const char *version, bool is_free_threaded)
{
	char *rest;
	unsigned long minor = strtoul(version + strlen("3."), &rest, 10);

	/* The structures may change until the release candidates. */
	rest += strspn(rest, ".0123456789");
	if (*version != '3' || minor >= 100 || *rest == 'a' || *rest == 'b')
		return NULL;
	return python_layout_find(PY(3, (int)minor), is_free_threaded);
}

static bool look_up_offsets(struct cpython *python, const struct data *data)
{
	struct python_layout *layout = &python->layout;
	uint16_t *const fields[] = { &layout->interpreter_next, &layout->interpreter_threads,
				     &layout->interpreter_modules };
	const char *cookie =
		memmem(data->bytes, data->size, DEBUG_OFFSETS_COOKIE, strlen(DEBUG_OFFSETS_COOKIE));

	for (size_t i = 0; cookie && i < COUNT_OF(fields); i++)
		*fields[i] = (uint16_t)target_word(python->target,
						   data->start + (uint64_t)(cookie - data->bytes) +
							   *fields[i]);
	return cookie != NULL;
}

static uint64_t modules_of(const struct cpython *python, uint64_t interpreter)
{
	return target_word(python->target, interpreter + python->layout.interpreter_modules);
}

/* Its first thread points back at it. An interpreter that is ending has no modules. */
static bool is_interpreter(const struct cpython *python, uint64_t address)
{
	uint64_t thread = target_word(python->target, address + python->layout.interpreter_threads);

	if (!thread || thread == address ||
	    target_word(python->target, thread + THREAD_INTERPRETER) != address)
		return false;
	if (object_is(python, modules_of(python, address), "dict"))
		return true;

	AUTO_FREE python_frames frames = { 0 };

	code_list_frames(python, thread, &frames);
	return frames.count && object_is(python, frames.items[0].code, "code");
}

/* One of the variables points at the newest interpreter, which has the longest list behind it. */
static void find_interpreters(struct cpython *python, struct images *images,
			      const struct image *image)
{
	AUTO_FREE address_array pointers = { 0 };
	AUTO_FREE address_array list = { 0 };

	cpython_list_pointers(images, image, &pointers);
	array_for_each(pointer, &pointers) {
		size_t steps = 0;

		/* An idle subinterpreter may have no thread, but the main one comes last and has.
		 */
		uint64_t last = *pointer;

		list.count = 0;
		for (uint64_t at = last; at && steps++ < MAX_INTERPRETERS;
		     at = target_word(python->target, at + python->layout.interpreter_next)) {
			last = at;
			if (is_interpreter(python, at))
				*array_add(&list) = at;
			else if (!object_is(python, modules_of(python, at), "dict"))
				break;
		}
		if (list.count > python->interpreters.count && *array_last(&list) == last) {
			python->interpreters.count = 0;
			array_append(&python->interpreters, list.items, list.count);
		}
	}
}

static bool is_named_python(const struct image *image)
{
	return text_starts_with(path_base(image->path), "python") ||
	       text_starts_with(path_base(image->path), "libpython");
}

/* Returns the version that the image has, or NULL. */
static const char *try_image(struct cpython *python, struct images *images,
			     const struct image *image)
{
	AUTO_FREE struct data data = read_data(images, image);
	const char *version = find_version(&data);

	if (!version)
		return NULL;

	bool is_free_threaded = strstr(version, "free-threading") != NULL;
	const struct python_layout *layout = layout_of(version, is_free_threaded);

	if (layout) {
		python->layout = *layout;
		if (layout->version < PY(3, 13) || look_up_offsets(python, &data))
			find_interpreters(python, images, image);
	}
	if (python->interpreters.count)
		python->image = image;
	return stacks_format(python->stacks, "%.*s%s", (int)MIN(strcspn(version, " "), 32), version,
			     is_free_threaded ? "t" : "");
}

void cpython_find(struct cpython *python, struct images *images, struct stacks *stacks)
{
	*python = (struct cpython){ .target = images->target, .stacks = stacks };

	/* An interpreter may be built into any binary, but is looked for by its name first. */
	for (int pass = 0; pass < 2; pass++) {
		array_for_each(image, &images->all) {
			if (is_named_python(image) == pass)
				continue;

			const char *version = try_image(python, images, image);

			if (python->image || (version && !pass))
				stacks->python = version;
			if (python->image)
				return;
		}
	}
	if (stacks->python)
		*array_add(&stacks->lacks) = stacks_format(
			stacks, "there are no Python frames, as Python %s %s", stacks->python,
			python->layout.version
				? "is starting or ending, or is built in a way that xtrace does "
				  "not know"
				: "is not a release whose stacks this xtrace can read");
}

void cpython_free(struct cpython *python)
{
	free(python->interpreters.items);
	map_free(&python->places);
	map_free(&python->functions);
}

uint64_t cpython_module(const struct cpython *python, uint64_t interpreter, const char *name)
{
	return object_lookup(python, modules_of(python, interpreter), name);
}

static void name_threads(const struct cpython *python, uint64_t interpreter,
			 python_threads *threads, size_t first)
{
	uint64_t threading = cpython_module(python, interpreter, "threading");
	AUTO_FREE address_array active = { 0 };
	AUTO_FREE_MAP MAP(const char *) names = { 0 };

	object_items(python, object_attribute(python, threading, "_active"), &active);
	array_for_each(thread, &active) {
		uint64_t ident = object_number(python, object_attribute(python, *thread, "_ident"));

		*map_at(&names, &ident, sizeof(ident)) =
			object_text(python, object_attribute(python, *thread, "_name"));
	}
	for (size_t i = first; i < threads->count; i++) {
		const char **name = map_find(&names, &threads->items[i].ident, sizeof(uint64_t));

		threads->items[i].name = name ? *name : NULL;
	}
}

void cpython_list_threads(const struct cpython *python, python_threads *threads)
{
	const struct python_layout *layout = &python->layout;
	struct target *target = python->target;
	AUTO(intern_free) struct intern seen = { 0 };

	array_for_each(interpreter, &python->interpreters) {
		size_t first = threads->count;

		for (uint64_t state =
			     target_word(target, *interpreter + layout->interpreter_threads);
		     state && threads->count < MAX_THREADS &&
		     intern_add_new(&seen, &state, sizeof(state));
		     state = target_word(target, state + THREAD_NEXT)) {
			struct python_thread *thread = array_add(threads);

			thread->state = state;
			thread->ident = target_word(target, state + layout->thread_ident);
			if (layout->version >= PY(3, 11))
				thread->native_id = target_word(
					target, state + layout->thread_ident + THREAD_NATIVE_ID);
		}
		name_threads(python, *interpreter, threads, first);
	}
}
