#include "libmcount/features/builtins/macros.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/arguments.h"
#include "utils/format/prefix.h"
#include "utils/macros.h"

static enum operand_kind pointer_kind(const char *type)
{
	if (strchr(type, '*') != strrchr(type, '*'))
		return OPERAND_POINTER;

	/* Only a const char * is read as a string: a plain char * is mostly an array's data. */
	if (text_starts_with(type, "const char *") || text_starts_with(type, "char const *"))
		return OPERAND_STRING;
	return strstr(type, "Object *") || strstr(type, "PyArray_Descr *") ||
			       strstr(type, "PyArray_DTypeMeta *")
		       ? OPERAND_OBJECT
		       : OPERAND_POINTER;
}

/* Fills in `operand` from a C type. False for an unknown type, which may take any registers. */
static bool describe(struct operand *operand, const char *text, size_t length)
{
	static const struct {
		const char *type;
		uint8_t kind;
		uint8_t size;
	} numbers[] = {
		{ "void", OPERAND_VOID, 0 },
		{ "int", OPERAND_SIGNED, 4 },
		{ "unsigned int", OPERAND_UNSIGNED, 4 },
		{ "npy_uint32", OPERAND_UNSIGNED, 4 },
		{ "npy_intp", OPERAND_SIGNED, 8 },
		{ "long", OPERAND_SIGNED, 8 },
		{ "Py_ssize_t", OPERAND_SIGNED, 8 },
		{ "size_t", OPERAND_UNSIGNED, 8 },
		{ "npy_bool", OPERAND_BOOL, 1 },
		{ "unsigned char", OPERAND_UNSIGNED, 1 },
		{ "char", OPERAND_CHAR, 1 },
		{ "double", OPERAND_FLOAT, 8 },
	};

	while (length && text[length - 1] == ' ')
		length--;
	snprintf(operand->type, sizeof(operand->type), "%.*s", (int)length, text);
	if (memchr(text, '*', length)) {
		operand->kind = pointer_kind(operand->type);
		operand->size = sizeof(void *);
		return true;
	}
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		if (strcmp(operand->type, numbers[i].type) == 0) {
			operand->kind = numbers[i].kind;
			operand->size = numbers[i].size;
			return true;
		}
	}

	/* NumPy names its enumerations in capitals. */
	bool is_enumeration = text_starts_with(operand->type, "NPY_");

	operand->kind = is_enumeration ? OPERAND_SIGNED : OPERAND_OPAQUE;
	operand->size = sizeof(int);
	return is_enumeration;
}

struct signature *macros_read_signature(const char *macro)
{
	const char *result = strstr(macro, "(*("), *at = result ? strstr(result, "(*)(") : NULL;
	struct signature *signature = at ? calloc(1, sizeof(*signature)) : NULL;
	unsigned general = 0, vector = 0;

	if (!signature)
		return NULL;
	result += strlen("(*(");
	signature->has_more = !describe(&signature->result, result, (size_t)(at - result));
	signature->result.place =
		signature->result.kind == OPERAND_FLOAT ? PLACE_VECTOR : PLACE_GENERAL;
	for (at += strlen("(*)"); !signature->has_more && (*at == '(' || *at == ',');) {
		struct operand *operand = &signature->arguments[signature->count];

		at += 1 + strspn(at + 1, " ");

		size_t length = strcspn(at, ",()");

		signature->has_more = signature->count == SIGNATURE_MAX_ARGUMENTS ||
				      at[length] == '(' || !describe(operand, at, length) ||
				      vector == ARCH_VECTOR_ARGUMENTS;
		if (signature->has_more || operand->kind == OPERAND_VOID)
			break;
		if (operand->kind == OPERAND_FLOAT) {
			operand->place = PLACE_VECTOR;
			operand->at = vector++;
		} else {
			bool fits = general < ARCH_GENERAL_ARGUMENTS;

			operand->place = fits ? PLACE_GENERAL : PLACE_STACK;
			operand->at = general++ - (fits ? 0 : ARCH_GENERAL_ARGUMENTS);
		}
		signature->count++;
		at += length;
	}
	return signature;
}
