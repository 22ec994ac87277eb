#include "utils/analysis/sampled_names.h"

#include <ctype.h>
#include <stdbool.h>

#include "utils/base/array.h"

/* Only a made-up name has more types in each other, as in "<<A as B>::C as D>::f". */
#define MAX_NESTING 8

typedef ARRAY(char) text;

static bool starts(const char *at, const char *end, const char *prefix)
{
	return (size_t)(end - at) >= strlen(prefix) && memcmp(at, prefix, strlen(prefix)) == 0;
}

/* The length of a C++ operator's name whose signs could be taken for brackets, or 0. */
static size_t measure_operator(const char *at, const char *end)
{
	if (starts(at, end, "operator()"))
		return strlen("operator()");
	return starts(at, end, "operator")
		       ? strlen("operator") + strspn(at + strlen("operator"), "<>=-")
		       : 0;
}

/* The first `wanted` that is in no brackets, or the bracket that ends the search, or `end`. */
static const char *find_outside(const char *at, const char *end, const char *wanted)
{
	for (size_t depth = 0; at < end; at++) {
		size_t skipped = starts(at, end, "->") ? strlen("->") : measure_operator(at, end);

		if (skipped)
			at += skipped - 1;
		else if (!depth && ((wanted && starts(at, end, wanted)) || strchr(">)", *at)))
			return at;
		else
			depth += strchr("<(", *at) ? 1 : strchr(">)", *at) ? -1 : 0;
	}
	return end;
}

static void shorten(text *out, const char *at, const char *end, unsigned nesting);

/* What is between the brackets of "<Type as Trait>" or "<impl Trait for Type>". */
static void add_type(text *out, const char *at, const char *end, unsigned nesting)
{
	const char *split = find_outside(at, end, " as ");

	if (starts(at, end, "impl ")) {
		split = find_outside(at, end, " for ");
		shorten(out, split < end ? split + strlen(" for ") : at + strlen("impl "), end,
			nesting);
		return;
	}

	/* A closure is often called through a reference. */
	while (starts(at, split, "&"))
		at += starts(at, split, "&mut ") ? strlen("&mut ") : 1;

	/* A parameter or a slice says less than the trait does. */
	bool is_path =
		memmem(at, (size_t)(split - at), "::", 2) && (isalpha((uint8_t)*at) || *at == '<');

	if (is_path || !starts(split, end, " as "))
		shorten(out, at, split, nesting);
	else
		shorten(out, split + strlen(" as "), end, nesting);
}

static bool ends_in_colons(const text *out)
{
	return out->count >= 2 && memcmp(out->items + out->count - 2, "::", 2) == 0;
}

static void shorten(text *out, const char *at, const char *end, unsigned nesting)
{
	static const char *const replacements[][2] = {
		{ "(anonymous namespace)::", "" },
		{ "{{closure}}::{{closure}}", NULL },
		{ "{{closure}}", "{closure}" },
		{ " const::", "::" },
		{ " <", NULL },
	};

	for (const char *start = at; at < end;) {
		size_t row = 0, kept = measure_operator(at, end);

		while (row < COUNT_OF(replacements) && !starts(at, end, replacements[row][0]))
			row++;
		if (row < COUNT_OF(replacements)) {
			const char *from = replacements[row][0], *to = replacements[row][1];

			/* Without a replacement, only the first part goes. */
			array_append(out, to, to ? strlen(to) : 0);
			at += to ? strlen(from) : *from == ' ' ? 1 : strlen("{{closure}}::");
		} else if (!kept && strchr("<(", *at)) {
			const char *close = find_outside(at + 1, end, NULL);

			/* The type has its own path, so that of the impl's module goes. */
			if (starts(at, end, "<impl "))
				out->count = 0;
			if (*at == '<' && (at == start || !out->count) && nesting < MAX_NESTING)
				add_type(out, at + 1, close, nesting + 1);
			else if (ends_in_colons(out))
				out->count -= 2;
			at = close + 1;
		} else {
			kept = kept && kept <= (size_t)(end - at) ? kept : 1;
			array_append(out, at, kept);
			at += kept;
		}
	}
}

char *sampled_names_shorten(const char *name)
{
	text out = { 0 };

	if (strstr(name, "::") || strchr(name + !!*name, '<'))
		shorten(&out, name, name + strlen(name), 0);
	if (!out.count)
		array_append(&out, name, strlen(name));
	array_add(&out);
	return out.items;
}
