#include "libmcount/features/r/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmcount/features/r/code.h"

/* R lets a program make an environment its own ancestor. */
#define MAX_ANCESTORS 1000

const struct r_object *r_name_in_call(const struct r_object *call)
{
	const struct r_object *head = r_is(call, R_CALL) ? r_value(call) : NULL;

	if (r_is(head, R_CALL)) {
		const struct r_object *selector = r_value(head), *left = head->pair.rest;
		bool selects = r_has_text(selector, "$") || r_has_text(selector, "::") ||
			       r_has_text(selector, ":::");

		head = selects && r_is(left, R_PAIR) ? r_value(left->pair.rest) : NULL;
	}
	return r_is(head, R_SYMBOL) ? head : NULL;
}

/* The namespace or the global environment that this one lies in, or NULL. */
static const struct r_object *top_of(const struct r_object *environment)
{
	for (int i = 0; i < MAX_ANCESTORS && r_is(environment, R_ENVIRONMENT); i++) {
		if (environment == *r_globals.global || environment == *r_globals.base ||
		    r_namespace_details(environment))
			return environment;

		/* The code that loads the base package lies outside it, and lasts. */
		if (environment->environment.parent == *r_globals.base_package &&
		    r_variable_named(environment, "..lazyLoad"))
			return *r_globals.base;
		environment = environment->environment.parent;
	}
	return NULL;
}

static const char *package_of(const struct r_object *top)
{
	const char *name = top == *r_globals.base
				   ? "base"
				   : r_text(r_variable_named(r_namespace_details(top), "spec"));

	return name ? name : "";
}

/* The running call whose variables are in this environment, or NULL. */
static struct r_context *owner_of(const struct r_object *environment, struct r_context *context)
{
	while ((context = r_closure_context(context->outer)) && context->environment != environment)
		;
	return context;
}

struct search {
	const struct r_object *closure;
	const struct r_object *symbol;
};

static void take_if_holder(struct r_object *symbol, struct r_object *value, void *argument)
{
	struct search *search = argument;

	if (value == search->closure && !r_has_text(symbol, ".Last.value"))
		search->symbol = symbol;
}

/* The variable that holds the closure: the oldest in a function, and else `expected` if it does. */
static const struct r_object *holder_in(const struct r_object *environment,
					const struct r_object *closure,
					const struct r_object *expected)
{
	struct search search = { closure, NULL };

	if (r_variable(environment, expected) == closure)
		return expected;
	r_each_variable(environment, take_if_holder, &search);
	return search.symbol;
}

/* The variable that the closure was defined as. An R6 method's is in `self` or `private`. */
static const struct r_object *local_holder(const struct r_object *closure)
{
	const struct r_object *home = closure->closure.environment;
	const struct r_object *symbol = holder_in(home, closure, NULL);

	if (!symbol)
		symbol = holder_in(r_variable_named(home, "self"), closure, NULL);
	return symbol ? symbol : holder_in(r_variable_named(home, "private"), closure, NULL);
}

static bool is_parameter(const struct r_object *closure, const struct r_object *symbol)
{
	const struct r_object *pair = closure->closure.parameters;

	while (r_is(pair, R_PAIR) && pair->pair.tag != symbol)
		pair = pair->pair.rest;
	return r_is(pair, R_PAIR);
}

/* Whether the variable that a call goes by may be a parameter, which has held other functions. */
static bool is_passed_on(struct r_context *context, const struct r_object *symbol)
{
	const struct r_object *environment = context->caller;

	for (int i = 0; i < MAX_ANCESTORS && r_is(environment, R_ENVIRONMENT); i++) {
		if (r_variable(environment, symbol) == context->function) {
			const struct r_context *owner = owner_of(environment, context);

			return owner ? is_parameter(owner->function, symbol)
				     : !r_length(environment->environment.buckets, R_LIST);
		}
		environment = environment->environment.parent;
	}
	return false;
}

/* One such as function() n is named at each making, which is too often to search a whole table. */
static const struct r_object *top_holder(const struct r_object *top, const struct r_object *closure,
					 const struct r_object *expected)
{
	if (closure->closure.environment == top_of(closure->closure.environment) ||
	    r_is_own_code(closure->closure.parameters) || r_is_own_code(closure->closure.body))
		return holder_in(top, closure, expected);
	return r_variable(top, expected) == closure ? expected : NULL;
}

/* Sets `symbol` and `is_of_code`, for a closure that is no variable of its package. */
static void find_symbol(struct r_name *name, struct r_context *context, const struct r_object *top,
			const struct r_object *assigned)
{
	const struct r_object *closure = context->function, *home = closure->closure.environment;
	const struct r_object *called = r_name_in_call(context->call);
	const struct r_object *local = home == top ? NULL : local_holder(closure);

	/* What Vectorize() or the like returns is better known by the program's name for it. */
	if (local && !(*name->package && assigned)) {
		name->symbol = local;
		name->is_of_code = !r_length(home->environment.buckets, R_LIST) &&
				   !r_code_is_shared(closure, local, name->maker);
		return;
	}
	name->symbol = assigned ? assigned : top_holder(*r_globals.global, closure, called);
	if (name->symbol) {
		name->package = "";
		return;
	}

	/* x$f() names a member. A function from afar is known only by where its caller put it. */
	bool is_from_afar = !name->maker && home != *r_globals.global;

	if (called &&
	    (called != r_value(context->call) || (is_from_afar && !is_passed_on(context, called))))
		name->symbol = called;
	name->is_of_code = !name->symbol;
}

/* An S4 generic goes by its name, and a method by that and its classes: "area,Circle". */
static char *name_of_method(const struct r_object *closure)
{
	const char *generic = r_text(r_attribute(closure, "generic"));
	const struct r_object *classes = r_attribute(closure, "defined");
	char *name = generic && closure->has_class ? strdup(generic) : NULL;

	for (intptr_t i = 0; name && i < r_length(classes, R_STRINGS); i++) {
		char *before = name;

		if (asprintf(&name, "%s,%s", before, r_text(r_item(classes, i))) < 0)
			name = NULL;
		free(before);
	}
	return name;
}

/* R keeps sources under options(keep.source = TRUE). Code that is typed in has no file. */
static void find_source(struct r_name *name, const struct r_object *closure)
{
	const struct r_object *place = r_attribute(closure, "srcref");
	const struct r_object *source = r_attribute(place, "srcfile");
	const char *file = r_text(r_variable_named(source, "filename"));
	const char *folder = r_text(r_variable_named(source, "wd"));

	if (!r_length(place, R_INTEGERS) || !file || !*file || *file == '<')
		return;
	if (*file == '~' && file[1] == '/' && getenv("HOME")) {
		folder = getenv("HOME");
		file += 2;
	}
	if (*file == '/' || !folder)
		name->file = strdup(file);
	else if (asprintf(&name->file, "%s/%s", folder, file) < 0)
		name->file = NULL;
	name->line = (uint32_t)place->vector.integers[0];
}

/* A package's variables are loaded one by one, and so share no code. To search them is slow. */
static bool is_made_again(const struct r_object *closure, const struct r_object *top)
{
	const struct r_object *body = closure->closure.body;

	return closure->closure.environment != top && r_is(body, R_BYTECODE) && body->is_seen;
}

struct r_name r_name_find(struct r_context *context, const struct r_object *assigned)
{
	const struct r_object *closure = context->function;
	const struct r_object *top = top_of(closure->closure.environment);
	struct r_name name = {
		.package = package_of(top),
		.text = name_of_method(closure),
		.maker = owner_of(closure->closure.environment, context),
	};

	find_source(&name, closure);
	if (name.text)
		return name;
	if (*name.package && !name.maker && !is_made_again(closure, top))
		name.symbol = top_holder(top, closure, r_name_in_call(context->call));
	if (!name.symbol) {
		find_symbol(&name, context, top, assigned);
		name.variant = r_code_digest(closure);
	}
	if (name.symbol)
		name.text = strdup(r_text(name.symbol));
	return name;
}

void r_name_free(struct r_name *name)
{
	free(name->text);
	free(name->file);
}
