#include "libmcount/features/r/objects.h"

#include <string.h>

#include "libmcount/os/lookup.h"

/* The size of the hash table that holds all symbols. */
#define SYMBOL_BUCKETS 49157
#define LONGEST_BUCKET 256

struct r_globals r_globals;

/* The base package keeps its variables in the symbols themselves. */
static struct r_object *const *all_symbols;
static bool has_sought_symbols;

bool r_find_globals(const struct link_map *binary)
{
	/* A program that embeds R may have its own copy of each, which R then uses too. */
	r_globals = (struct r_globals){
		.context = lookup_anywhere("R_GlobalContext"),
		.global = lookup_anywhere("R_GlobalEnv"),
		.base = lookup_anywhere("R_BaseNamespace"),
		.base_package = lookup_anywhere("R_BaseEnv"),
		.namespaces = lookup_anywhere("R_NamespaceRegistry"),
		.namespace_symbol = lookup_anywhere("R_NamespaceEnvSymbol"),
		.dots_symbol = lookup_anywhere("R_DotsSymbol"),
		.address = (uintptr_t)binary->l_ld,
	};
	all_symbols = NULL;
	has_sought_symbols = false;
	return r_globals.context && r_globals.global && r_globals.base && r_globals.base_package &&
	       r_globals.namespaces && r_globals.namespace_symbol && r_globals.dots_symbol;
}

/* For what may be no object at all. */
static bool is_readable_as(const struct r_object *object, enum r_type type)
{
	return object && sys_is_readable(object) && sys_is_readable(&object->pair.tag) &&
	       object->type == type;
}

bool r_objects_are_understood(void)
{
	const struct r_object *dots = *r_globals.dots_symbol, *base = *r_globals.base;

	return is_readable_as(dots, R_SYMBOL) && is_readable_as(dots->symbol.text, R_TEXT) &&
	       dots->symbol.text->vector.length == 3 && r_has_text(dots, "...") &&
	       is_readable_as(base, R_ENVIRONMENT) && base->environment.parent == *r_globals.global;
}

struct r_object *r_item(const struct r_object *vector, intptr_t index)
{
	intptr_t length = r_length(vector, R_LIST) + r_length(vector, R_STRINGS);
	struct r_object *const *items = length ? vector->vector.items : NULL;

	return index < length ? items[index] : NULL;
}

const char *r_text(const struct r_object *object)
{
	if (r_is(object, R_SYMBOL))
		object = object->symbol.text;
	else if (r_is(object, R_STRINGS))
		object = r_item(object, 0);
	return r_is(object, R_TEXT) ? (const char *)&object->vector + 2 * sizeof(intptr_t) : NULL;
}

bool r_has_text(const struct r_object *object, const char *text)
{
	const char *own = r_text(object);

	return own && strcmp(own, text) == 0;
}

static struct r_object *kept_by(struct r_object *value)
{
	while (r_is(value, R_PROMISE))
		value = value->immediate ? NULL : value->pair.value;
	return value;
}

struct r_object *r_value(const struct r_object *pair)
{
	return (r_is(pair, R_PAIR) || r_is(pair, R_CALL)) && !pair->immediate
		       ? kept_by(pair->pair.value)
		       : NULL;
}

struct r_object *r_attribute(const struct r_object *object, const char *name)
{
	for (const struct r_object *pair = object ? object->attributes : NULL; r_is(pair, R_PAIR);
	     pair = pair->pair.rest)
		if (r_has_text(pair->pair.tag, name))
			return r_value(pair);
	return NULL;
}

static size_t bucket_of(const struct r_object *symbol, size_t count)
{
	return (uint32_t)symbol->symbol.text->vector.hash % count;
}

struct r_object *r_variable(const struct r_object *environment, const struct r_object *symbol)
{
	if (!r_is(environment, R_ENVIRONMENT) || !r_is(symbol, R_SYMBOL))
		return NULL;
	if (environment == *r_globals.base)
		return kept_by(symbol->symbol.base_value);

	const struct r_object *buckets = environment->environment.buckets;
	intptr_t count = r_length(buckets, R_LIST);
	const struct r_object *pair = count ? r_item(buckets, (intptr_t)bucket_of(symbol, count))
					    : environment->environment.variables;

	while (r_is(pair, R_PAIR) && pair->pair.tag != symbol)
		pair = pair->pair.rest;
	return r_value(pair);
}

static bool table_has(struct r_object *const *table, const struct r_object *symbol)
{
	struct r_object *const *bucket = &table[bucket_of(symbol, SYMBOL_BUCKETS)];
	const struct r_object *pair = sys_is_readable(bucket) ? *bucket : NULL;

	for (int i = 0; i < LONGEST_BUCKET && is_readable_as(pair, R_PAIR); i++) {
		if (pair->pair.value == symbol)
			return true;
		pair = pair->pair.rest;
	}
	return false;
}

/* R does not export the table, so this tries each pointer among its zeroed variables. */
static struct r_object *const *seek_symbols(void)
{
	struct dl_phdr_info binary;

	if (!lookup_holder(r_globals.address, &binary))
		return NULL;
	for (size_t i = 0; i < binary.dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &binary.dlpi_phdr[i];
		uintptr_t start = binary.dlpi_addr + segment->p_vaddr;
		struct r_object *const *const *at =
			(void *)((start + segment->p_filesz) & -sizeof(void *));

		for (;
		     segment->p_type == PT_LOAD && (uintptr_t)(at + 1) <= start + segment->p_memsz;
		     at++)
			if (*at && table_has(*at, *r_globals.dots_symbol) &&
			    table_has(*at, *r_globals.namespace_symbol))
				return *at;
	}
	return NULL;
}

typedef void (*visitor_t)(struct r_object *symbol, struct r_object *value, void *argument);

static void each_in_base(visitor_t visit, void *argument)
{
	if (!has_sought_symbols)
		all_symbols = seek_symbols();
	has_sought_symbols = true;
	for (size_t i = 0; all_symbols && i < SYMBOL_BUCKETS; i++)
		for (struct r_object *pair = all_symbols[i]; r_is(pair, R_PAIR);
		     pair = pair->pair.rest)
			visit(pair->pair.value, kept_by(pair->pair.value->symbol.base_value),
			      argument);
}

static void each_in_pairs(const struct r_object *pair, visitor_t visit, void *argument)
{
	for (; r_is(pair, R_PAIR); pair = pair->pair.rest)
		visit(pair->pair.tag, r_value(pair), argument);
}

void r_each_variable(const struct r_object *environment, visitor_t visit, void *argument)
{
	if (!r_is(environment, R_ENVIRONMENT))
		return;
	if (environment == *r_globals.base)
		each_in_base(visit, argument);
	each_in_pairs(environment->environment.variables, visit, argument);
	for (intptr_t i = 0; i < r_length(environment->environment.buckets, R_LIST); i++)
		each_in_pairs(r_item(environment->environment.buckets, i), visit, argument);
}

struct search {
	const char *name;
	struct r_object *value;
};

static void take_if_named(struct r_object *symbol, struct r_object *value, void *argument)
{
	struct search *search = argument;

	if (r_has_text(symbol, search->name))
		search->value = value;
}

struct r_object *r_variable_named(const struct r_object *environment, const char *name)
{
	struct search search = { name, NULL };

	r_each_variable(environment, take_if_named, &search);
	return search.value;
}

struct r_object *r_namespace_details(const struct r_object *environment)
{
	struct r_object *details = r_variable(environment, *r_globals.namespace_symbol);

	return r_is(details, R_ENVIRONMENT) ? details : NULL;
}
