#include "libmcount/features/r/code.h"

#include <string.h>

#include "utils/format/checksum.h"

/* Code that is larger or deeper than this is told apart by its beginning. */
#define DIGEST_OBJECTS 4096
#define DIGEST_DEPTH 24
#define DIGEST_TEXT 256

struct digest {
	uint64_t sum;
	unsigned objects;
};

/* Compiled code keeps its source as its first constant. */
static const struct r_object *source_of(const struct r_object *code)
{
	return r_is(code, R_BYTECODE) ? r_item(code->bytecode.constants, 0) : code;
}

static void add_to_digest(struct digest *digest, const struct r_object *code, unsigned depth)
{
	code = source_of(code);
	if (!code || depth == DIGEST_DEPTH || ++digest->objects > DIGEST_OBJECTS)
		return;

	const char *text = r_text(code);
	uint64_t word = code->type;

	if (text)
		word = checksum_bytes(word, text, strnlen(text, DIGEST_TEXT));
	else if (r_length(code, R_DOUBLES))
		word = checksum_bytes(word, code->vector.bytes, sizeof(double));
	else if (r_length(code, R_INTEGERS) == 1 || r_length(code, R_LOGICALS) == 1)
		word = checksum_bytes(word, code->vector.bytes, sizeof(int32_t));
	digest->sum = checksum(digest->sum, &word, 1);
	for (; r_is(code, R_CALL) || r_is(code, R_PAIR); code = code->pair.rest) {
		add_to_digest(digest, code->pair.tag, depth + 1);
		add_to_digest(digest, r_value(code), depth + 1);
	}
}

static uint64_t digest_of(const struct r_object *parameters, const struct r_object *body)
{
	struct digest digest = { 1, 0 };

	add_to_digest(&digest, parameters, 0);
	add_to_digest(&digest, body, 0);
	return digest.sum;
}

uint64_t r_code_digest(const struct r_object *closure)
{
	return digest_of(closure->closure.parameters, closure->closure.body);
}

struct search {
	const struct r_object *closure;
	const struct r_object *symbol;
	uint64_t digest;
	bool has_twin;
};

/* An argument of a call, counting from 1; or with 0, what it calls. NULL if there is none. */
static const struct r_object *part_of(const struct r_object *call, unsigned index)
{
	if (!r_is(call, R_CALL))
		return NULL;
	while (index-- && (r_is(call, R_CALL) || r_is(call, R_PAIR)))
		call = call->pair.rest;
	return r_value(call);
}

/* Looks for `other <- function(...) ...`, but not inside the functions that this code defines. */
static void seek_twin_definition(struct search *search, const struct r_object *code, unsigned depth)
{
	const struct r_object *head = part_of(code, 0), *value = part_of(code, 2);

	if (!head || depth == DIGEST_DEPTH || r_has_text(head, "function"))
		return;
	if ((r_has_text(head, "<-") || r_has_text(head, "=")) &&
	    part_of(code, 1) != search->symbol && r_has_text(part_of(value, 0), "function"))
		search->has_twin |=
			digest_of(part_of(value, 1), part_of(value, 2)) == search->digest;
	for (code = code->pair.rest; r_is(code, R_PAIR); code = code->pair.rest)
		seek_twin_definition(search, r_value(code), depth + 1);
}

static void note_if_twin(struct r_object *symbol UNUSED, struct r_object *value, void *argument)
{
	struct search *search = argument;
	const struct r_object *closure = search->closure;

	search->has_twin |= r_is(value, R_CLOSURE) && value != closure &&
			    value->closure.environment == closure->closure.environment &&
			    value->closure.parameters == closure->closure.parameters &&
			    value->closure.body == closure->closure.body;
}

bool r_code_is_shared(const struct r_object *closure, const struct r_object *symbol,
		      const struct r_context *maker)
{
	struct search search = { closure, symbol, r_code_digest(closure), false };

	r_each_variable(closure->closure.environment, note_if_twin, &search);
	if (!search.has_twin && maker && r_is(closure->closure.body, R_BYTECODE))
		seek_twin_definition(&search, source_of(maker->function->closure.body), 0);
	return search.has_twin;
}
