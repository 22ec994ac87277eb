#include "utils/analysis/signatures.h"

#include <sys/param.h>

#include "utils/analysis/name_table.h"

#define MAX_ITEM_TYPES 32
#define MAX_SYMBOL 16

struct passed_value {
	const struct value *value;
	enum value_passed passed;
};

#define ARITHMETIC(name, symbol)                                                                   \
	{ "__" name "__", symbol }, { "__r" name "__", symbol },                                   \
	{                                                                                          \
		"__i" name "__", symbol "="                                                        \
	}

static const struct {
	const char *method;
	const char *symbol;
} operators[] = {
	ARITHMETIC("add", "+"),
	ARITHMETIC("sub", "-"),
	ARITHMETIC("mul", "*"),
	ARITHMETIC("truediv", "/"),
	ARITHMETIC("floordiv", "//"),
	ARITHMETIC("mod", "%"),
	ARITHMETIC("pow", "**"),
	ARITHMETIC("matmul", "@"),
	ARITHMETIC("and", "&"),
	ARITHMETIC("or", "|"),
	ARITHMETIC("xor", "^"),
	ARITHMETIC("lshift", "<<"),
	ARITHMETIC("rshift", ">>"),
	{ "__neg__", "-x" },
	{ "__pos__", "+x" },
	{ "__invert__", "~x" },
	{ "__lt__", "<" },
	{ "__le__", "<=" },
	{ "__eq__", "==" },
	{ "__ne__", "!=" },
	{ "__gt__", ">" },
	{ "__ge__", ">=" },
	{ "__contains__", "in" },
	{ "__getitem__", "[]" },
	{ "__setitem__", "[]=" },
	{ "__delitem__", "del []" },
};

const char *signatures_operator_of(const char *name)
{
	const char *method = name_last_part(name);

	for (size_t i = 0; *method == '_' && i < COUNT_OF(operators); i++)
		if (strcmp(method, operators[i].method) == 0)
			return operators[i].symbol;
	return NULL;
}

static const char *keep(struct signature_reader *reader, const char *text)
{
	return intern_string(reader->strings, text);
}

/* A value has no type if it could not be read, or stands for those that had no room. */
static const char *type_of(const struct value *value)
{
	return *value->type ? value->type : value->text;
}

static const char *form_of(const struct value *value)
{
	return *value->type ? value->form : value->text;
}

static void add_passed(struct signature_reader *reader, const struct value *value,
		       enum value_passed passed)
{
	if (passed != VALUE_NOT_PASSED)
		*array_add(&reader->passed) = (struct passed_value){ value, passed };
}

/* `named` is how those with a name count. */
static void take_all(struct signature_reader *reader, const struct value_reader *values,
		     enum value_passed named)
{
	array_for_each(value, &values->values)
		add_passed(reader, value,
			   value->passing == VALUE_BY_NAME ? named : VALUE_PASSED_BY_POSITION);
}

/* Leaves out the defaults, and takes what *args and **kwargs hold in their place. */
static void take_as_passed(struct signature_reader *reader)
{
	const struct value_manner *manner = &reader->values.manner;

	for (size_t i = 0; i < manner->size && i < reader->values.values.count; i++)
		add_passed(reader, &reader->values.values.items[i],
			   MIN((uint8_t)manner->text[i], VALUE_PASSED_SOMEHOW));
	values_read(&reader->extras, &manner->rest, "");
	array_for_each(value, &reader->extras.values)
		value->name = value->passing == VALUE_BY_NAME ? value->name : "*args";
	take_all(reader, &reader->extras, VALUE_PASSED_BY_KEYWORD);
}

/* The order in which a caller wrote its keywords makes no other signature. The rest keep theirs. */
static void sort_keywords(struct signature_reader *reader)
{
	struct passed_value *items = reader->passed.items;

	for (size_t i = 1; i < reader->passed.count; i++) {
		struct passed_value next = items[i];
		size_t at = i;

		for (; at && items[at - 1].passed == VALUE_PASSED_BY_KEYWORD &&
		       next.value->tag != VALUE_MORE &&
		       (next.passed != VALUE_PASSED_BY_KEYWORD ||
			strcmp(items[at - 1].value->name, next.value->name) > 0);
		     at--)
			items[at] = items[at - 1];
		items[at] = next;
	}
}

static void append(byte_array *text, const char *more)
{
	array_append(text, more, strlen(more));
}

static void spell_call(struct signature_reader *reader, const char *(*spell)(const struct value *))
{
	byte_array *text = &reader->text;

	append(text, "(");
	array_for_each(item, &reader->passed) {
		append(text, item > reader->passed.items ? ", " : "");
		if (item->passed != VALUE_PASSED_BY_POSITION) {
			append(text, item->value->name);
			append(text, item->passed == VALUE_PASSED_SOMEHOW ? "?=" : "=");
		}
		append(text, spell(item->value));
	}
	append(text, ")");
}

/* Indexing reads as it is written: "numpy.ndarray<int64, 2d>[slice, int] = int". */
static void spell_form(struct signature_reader *reader, const char *symbol)
{
	const struct passed_value *items = reader->passed.items;
	byte_array *text = &reader->text;
	bool assigns = symbol && strcmp(symbol, "[]=") == 0;

	if (symbol && *symbol == '[' && reader->passed.count == 2u + assigns) {
		const struct value *key = items[1].value;

		append(text, form_of(items[0].value));
		append(text, "[");
		append(text, key->tag == VALUE_TUPLE && *key->item_forms ? key->item_forms
									 : form_of(key));
		append(text, assigns ? "] = " : "]");
		append(text, assigns ? form_of(items[2].value) : "");
		return;
	}
	spell_call(reader, form_of);
	append(text, symbol ? " as " : "");
	append(text, symbol ? symbol : "");
}

/* `lines` is as in struct value. */
static void add_item_types(struct intern *strings, struct signature_argument *argument,
			   const char *lines)
{
	for (size_t length; *lines; lines += length + 1) {
		length = strcspn(lines, "\n");

		uint32_t number = intern_add(strings, lines, length);
		const char *type = strings->keys.items[number].bytes;
		size_t at = 0;

		while (at < argument->item_types.count && argument->item_types.items[at] != type)
			at++;
		if (at == argument->item_types.count && at < MAX_ITEM_TYPES)
			*array_add(&argument->item_types) = type;
		if (!lines[length])
			return;
	}
}

/* Counts what has been spelled, and empties the reader. `kind` tells a function's lists apart. */
static struct call_signature *count(struct signature_reader *reader, signature_array *list,
				    const void *function, const char *kind)
{
	array_add(&reader->text);

	const void *key[] = { function, kind, keep(reader, (const char *)reader->text.items) };
	uint32_t *place = map_at(&reader->places, key, sizeof(key));

	if (!*place) {
		struct call_signature *signature = array_add(list);

		*place = (uint32_t)list->count;
		signature->text = key[2];
		array_for_each(item, &reader->passed)
			*array_add(&signature->arguments) = (struct signature_argument){
				.name = keep(reader, item->value->name),
				.passed = item->passed,
				.type = keep(reader, type_of(item->value)),
				.detail = keep(reader, item->value->detail),
				.dimensions = item->value->dimensions,
			};
	}

	struct call_signature *signature = &list->items[*place - 1];

	signature->calls++;
	for (size_t i = 0; i < signature->arguments.count && i < reader->passed.count; i++)
		add_item_types(reader->strings, &signature->arguments.items[i],
			       reader->passed.items[i].value->item_types);
	reader->text.count = reader->passed.count = 0;
	return signature;
}

static const char *find_operator(struct signature_reader *reader, const struct function *function)
{
	const struct value_manner *manner = &reader->values.manner;
	char symbol[MAX_SYMBOL] = "";

	if (manner->tag != VALUE_BY_OPERATOR)
		return signatures_operator_of(function->name);
	memcpy(symbol, manner->text, MIN(manner->size, sizeof(symbol) - 1));
	return keep(reader, symbol);
}

void signatures_count(struct signature_reader *reader, struct signatures *signatures,
		      const void *key, const struct function *function, const struct values *values)
{
	bool is_builtin = function->kind == FUNCTION_KIND_BUILTIN;

	values_read_arguments(&reader->values, function, values);
	take_all(reader, &reader->values, VALUE_PASSED_BY_KEYWORD);
	if (is_builtin)
		sort_keywords(reader);
	spell_call(reader, type_of);
	count(reader, &signatures->recorded, key, "recorded");

	const char *symbol = find_operator(reader, function);

	if (reader->values.manner.tag == VALUE_AS_PASSED)
		take_as_passed(reader);
	else
		take_all(reader, &reader->values,
			 is_builtin				  ? VALUE_PASSED_BY_KEYWORD
			 : function->kind == FUNCTION_KIND_PYTHON ? VALUE_PASSED_SOMEHOW
								  : VALUE_PASSED_BY_POSITION);
	sort_keywords(reader);
	spell_form(reader, symbol);
	count(reader, &signatures->forms, key, "forms")->symbol = symbol;
}

static void add_to_tally(tally_array *tallies, const char *text, uint64_t calls)
{
	array_for_each(tally, tallies) {
		if (strcmp(tally->text, text) == 0) {
			tally->calls += calls;
			return;
		}
	}
	*array_add(tallies) = (struct tally){ text, calls };
}

static int compare_signatures(const void *left, const void *right)
{
	const struct call_signature *a = left, *b = right;

	return a->calls != b->calls ? ORDER(b->calls, a->calls) : strcmp(a->text, b->text);
}

static int compare_tallies(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return a->calls != b->calls ? ORDER(b->calls, a->calls) : strcmp(a->text, b->text);
}

void signatures_sort(struct signatures *signatures)
{
	array_for_each(form, &signatures->forms) {
		if (form->symbol)
			add_to_tally(&signatures->operators, form->symbol, form->calls);
		array_for_each(argument, &form->arguments)
			if (argument->passed == VALUE_PASSED_BY_KEYWORD)
				add_to_tally(&signatures->keywords, argument->name, form->calls);
	}
	array_sort(&signatures->recorded, compare_signatures);
	array_sort(&signatures->forms, compare_signatures);
	array_sort(&signatures->operators, compare_tallies);
	array_sort(&signatures->keywords, compare_tallies);
}

static void free_list(signature_array *list)
{
	array_for_each(signature, list) {
		array_for_each(argument, &signature->arguments)
			free(argument->item_types.items);
		free(signature->arguments.items);
	}
	free(list->items);
}

void signatures_free(struct signatures *signatures)
{
	free_list(&signatures->recorded);
	free_list(&signatures->forms);
	free(signatures->operators.items);
	free(signatures->keywords.items);
}

void signature_reader_free(struct signature_reader *reader)
{
	map_free(&reader->places);
	value_reader_free(&reader->values);
	value_reader_free(&reader->extras);
	free(reader->passed.items);
	free(reader->text.items);
}
