#include "utils/format/signature.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/arguments.h"

static const struct format {
	char letter;
	uint8_t kind;
	uint8_t size;
	uint8_t least_size; /* 0 if it takes no width */
	const char *type;
} formats[] = {
	{ 'd', OPERAND_SIGNED, 4, 1, "int" },	     { 'u', OPERAND_UNSIGNED, 4, 1, "unsigned" },
	{ 'x', OPERAND_HEX, 4, 1, "unsigned" },	     { 'f', OPERAND_FLOAT, 8, 4, "float" },
	{ 'b', OPERAND_BOOL, 1, 0, "bool" },	     { 'c', OPERAND_CHAR, 1, 0, "char" },
	{ 'p', OPERAND_POINTER, 8, 0, "void *" },    { 's', OPERAND_STRING, 8, 0, "char *" },
	{ 'o', OPERAND_OBJECT, 8, 0, "PyObject *" },
};

static bool take(const char **text, const char *word)
{
	bool found = strncmp(*text, word, strlen(word)) == 0;

	*text += found ? strlen(word) : 0;
	return found;
}

/* 0 if there is none. */
static unsigned long take_number(const char **text)
{
	return isdigit((unsigned char)**text) ? strtoul(*text, (char **)text, 10) : 0;
}

static const char *take_format(const char **text, struct operand *operand, char letter)
{
	const struct format *format = NULL;

	if (take(text, "/"))
		letter = *(*text)++;
	for (size_t i = 0; i < sizeof(formats) / sizeof(formats[0]); i++)
		if (formats[i].letter == letter)
			format = &formats[i];
	if (!format)
		return "a format is one of d, u, x, f, b, c, p, s and o";

	unsigned long bits =
		isdigit((unsigned char)**text) ? take_number(text) : 8ul * format->size;

	if (bits < 8ul * (format->least_size ? format->least_size : format->size) ||
	    bits > (format->least_size ? 64 : 8ul * format->size) || (bits & (bits - 1)))
		return "d, u and x take a width of 8, 16, 32 or 64, and f one of 32 or 64";
	operand->kind = format->kind;
	operand->size = (uint8_t)(bits / 8);
	snprintf(operand->type, sizeof(operand->type), "%s", format->type);
	return NULL;
}

static const char *take_argument(const char **text, struct operand *operand)
{
	bool is_float = take(text, "fp");
	unsigned long number = take(text, "arg") ? take_number(text) : 0;

	if (!number || number > (is_float ? ARCH_VECTOR_ARGUMENTS : SIGNATURE_MAX_ARGUMENTS))
		return "an argument is one of arg1 to arg32, or fparg1 to fparg8";
	*operand = (struct operand){ .place = is_float ? PLACE_VECTOR : PLACE_GENERAL,
				     .at = number - 1 };
	if (!is_float && number > ARCH_GENERAL_ARGUMENTS) {
		operand->place = PLACE_STACK;
		operand->at -= ARCH_GENERAL_ARGUMENTS;
	}
	snprintf(operand->name, sizeof(operand->name), "%sarg%lu", is_float ? "fp" : "", number);

	const char *problem = take_format(text, operand, is_float ? 'f' : 'p');

	if (!problem && operand->place != PLACE_STACK &&
	    is_float != (operand->kind == OPERAND_FLOAT))
		return "floating-point arguments are counted apart, as fparg1/f and so on";
	return problem;
}

static const char *parse_result(struct operand *result, const char *text)
{
	*result = (struct operand){ 0 };

	const char *problem = take(&text, "retval") ? take_format(&text, result, 'p')
						    : "a result is written as retval/FORMAT";

	result->place = result->kind == OPERAND_FLOAT ? PLACE_VECTOR : PLACE_GENERAL;
	return problem || !*text ? problem : "nothing may follow the result's format";
}

const char *signature_parse(struct signature *signature, const char *text, bool is_result)
{
	if (is_result)
		return parse_result(&signature->result, text);
	signature->count = signature->has_more = 0;
	do {
		const char *problem =
			signature->count < SIGNATURE_MAX_ARGUMENTS
				? take_argument(&text, &signature->arguments[signature->count++])
				: "there are more than 32 arguments";

		if (problem)
			return problem;
	} while (take(&text, ","));
	return *text ? "arguments are written as argN/FORMAT, with commas between" : NULL;
}
