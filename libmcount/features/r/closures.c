#include "libmcount/features/r/closures.h"

#include <stdio.h>
#include <string.h>

#include "libmcount/core/action.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/features/r/names.h"
#include "utils/format/checksum.h"

#define ANONYMOUS "<anonymous"

/* R's own exclusion serves as these tables' lock. */
struct address_map r_by_closure = ADDRESS_MAP_LOCKED;
struct address_map r_by_code = ADDRESS_MAP_LOCKED;

static struct address_map by_record = ADDRESS_MAP_LOCKED; /* handles, by their records' checksums */
static struct address_map texts = ADDRESS_MAP_LOCKED;	  /* by id: names, without the package */

/*
 * Some closures are named one by one, and not by their code. A loop may make such a closure anew
 * each time, under the same symbol, and these recent names spare it the slow path.
 */
static struct recent {
	uintptr_t code;
	const struct r_object *symbol;
	handle_t handle;
} recents[256];

static struct recent *recent_of(uintptr_t code, const struct r_object *symbol)
{
	return &recents[checksum((uintptr_t)symbol, &code, 1) % COUNT_OF(recents)];
}

static bool is_handle(uint64_t value)
{
	return value >> HANDLE_EDITION_SHIFT;
}

static void keep_for_closure(struct r_object *closure, uint64_t value)
{
	closure->is_seen = address_map_set(&r_by_closure, (uintptr_t)closure, value);
}

void r_closure_assigned(struct r_object *closure, const struct r_object *symbol)
{
	if (!closure->is_seen && !r_has_text(symbol, "*tmp*"))
		keep_for_closure(closure, (uintptr_t)symbol);
}

/* Gives the code its key, if it can have one. Code that has been freed may have had the same. */
static uintptr_t see_code(const struct r_object *closure)
{
	struct r_object *const parts[] = { closure->closure.parameters, closure->closure.body };
	uintptr_t code = r_code_key(closure);

	if (code)
		return code;
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (r_is_own_code(parts[i]))
			parts[i]->is_seen = true;
	code = r_code_key(closure);
	for (size_t i = 0; i < COUNT_OF(recents); i++)
		if (recents[i].code == code)
			recents[i].code = 0;
	return code;
}

static void keep(struct r_object *closure, const struct r_name *name,
		 const struct r_object *assigned, handle_t handle)
{
	uintptr_t code = see_code(closure);
	const struct r_object *symbol = assigned ? assigned : name->symbol;

	if (code)
		address_map_set(&r_by_code, code, name->is_of_code ? handle : 0);
	if (code && symbol)
		*recent_of(code, symbol) = (struct recent){ code, symbol, handle };
	keep_for_closure(closure, handle);
}

static handle_t find_handle(struct r_context *context);

/* Returns a malloc'd string, or NULL. An anonymous function is named after its maker. */
static char *text_of(const struct r_name *name)
{
	uint32_t maker = !name->text && name->maker ? event_operand(find_handle(name->maker)) : 0;
	const char *outer = maker ? (const char *)address_map_get(&texts, maker) : NULL;
	char *text;

	if (name->text || !outer)
		return strdup(name->text ? name->text : ANONYMOUS ">");
	if (strncmp(outer, ANONYMOUS, strlen(ANONYMOUS)) == 0)
		return strdup(outer);
	return asprintf(&text, ANONYMOUS ":%s>", outer) < 0 ? NULL : text;
}

/* `whole` is the name with its package. */
static handle_t log_name(const struct r_name *name, const char *whole)
{
	struct log_record record = { .type = LOG_FUNCTION };

	record.numbers[FUNCTION_KIND] = FUNCTION_KIND_R;
	record.numbers[FUNCTION_LINE] = name->line;
	record.numbers[FUNCTION_VARIANT] = name->variant;
	record.numbers[FUNCTION_BARE] = true;
	record.strings[FUNCTION_MODULE] = log_text(name->package);
	record.strings[FUNCTION_QUALNAME] = log_text(whole);
	record.strings[FUNCTION_FILE] = log_text(name->file ? name->file : "");

	uint64_t key = checksum(1, record.numbers, COUNT_OF(record.numbers));

	for (size_t i = FUNCTION_QUALNAME; i <= FUNCTION_FILE; i++)
		key = checksum_bytes(key, record.strings[i].text, record.strings[i].length + 1);
	key |= 1;

	handle_t earlier = address_map_get(&by_record, key);
	handle_t handle =
		handle_is_current(earlier) ? earlier : action_name(earlier, &record, FRAME_CYG);

	if (handle)
		address_map_set(&by_record, key, handle);
	return handle;
}

static handle_t take_name(const struct r_name *name)
{
	char *text = text_of(name), *whole;
	handle_t handle = 0;

	if (text &&
	    asprintf(&whole, "%s%s%s", name->package, *name->package ? "::" : "", text) >= 0) {
		handle = log_name(name, whole);
		free(whole);
	} else {
		process_gap("out of memory; some R functions are left out", 0);
	}
	if (!handle || address_map_get(&texts, event_operand(handle)) ||
	    !address_map_set(&texts, event_operand(handle), (uintptr_t)text))
		free(text);
	return handle; /* NOLINT(clang-analyzer-unix.Malloc): `texts` keeps it */
}

static handle_t find_handle(struct r_context *context)
{
	struct r_object *closure = context->function;
	uint64_t known = r_closure_guess(closure);

	if (handle_is_current(known))
		return known;

	/* A later recording has other settings. */
	if (is_handle(known)) {
		handle_t handle = action_renew(known);

		if (closure->is_seen)
			keep_for_closure(closure, handle);
		else
			address_map_set(&r_by_code, r_code_key(closure), handle);
		return handle;
	}

	const struct r_object *assigned = (const struct r_object *)known;
	AUTO(r_name_free) struct r_name name = r_name_find(context, assigned);
	handle_t handle = take_name(&name);

	if (handle)
		keep(closure, &name, assigned, handle);
	return handle;
}

static handle_t find_recent(const struct r_context *context, uint64_t known)
{
	uintptr_t code = r_code_key(context->function);
	const struct r_object *symbol = known ? (const void *)known : r_name_in_call(context->call);
	const struct recent *recent = recent_of(code, symbol);

	if (!code || recent->code != code || recent->symbol != symbol ||
	    !handle_is_current(recent->handle))
		return 0;
	keep_for_closure(context->function, recent->handle);
	return recent->handle;
}

struct request {
	struct r_context *context;
	handle_t handle;
};

static void answer(void *argument)
{
	struct request *request = argument;

	request->handle = find_handle(request->context);
}

handle_t r_closure_handle(struct r_context *context)
{
	uint64_t known = r_closure_guess(context->function);

	if (handle_is_current(known))
		return known;

	struct request request = { context, find_recent(context, known) };
	const struct thread *thread = request.handle ? NULL : thread_attach();

	if (thread && !thread->stopped)
		runtime_call(answer, &request);
	return request.handle;
}
