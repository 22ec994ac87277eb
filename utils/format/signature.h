/* Where a native function has its arguments and result, and how to show them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIGNATURE_MAX_ARGUMENTS 32
#define SIGNATURE_MAX_NAME 48

enum operand_kind {
	OPERAND_VOID,
	OPERAND_OPAQUE, /* shown by its type alone */
	OPERAND_SIGNED,
	OPERAND_UNSIGNED,
	OPERAND_HEX,
	OPERAND_BOOL,
	OPERAND_CHAR,
	OPERAND_FLOAT,
	OPERAND_POINTER,
	OPERAND_STRING,
	OPERAND_OBJECT, /* of Python */
};

enum operand_place {
	PLACE_NOWHERE,
	PLACE_GENERAL, /* `at` counts the registers that take arguments */
	PLACE_VECTOR,  /* likewise */
	PLACE_STACK,   /* `at` counts words */
	PLACE_CONSTANT,
};

struct enumerator {
	uint64_t value;
	char name[SIGNATURE_MAX_NAME];
};

struct operand {
	uint64_t at;
	uint8_t kind;
	uint8_t place;
	uint8_t size;
	bool is_promoted;     /* a float that is passed as a double */
	uint32_t enumerators; /* how many bytes after its signature's start they are */
	uint32_t enumerator_count;
	char name[SIGNATURE_MAX_NAME];
	char type[SIGNATURE_MAX_NAME];
};

/* Only `count` arguments are stored. */
struct signature {
	uint32_t count;
	uint32_t has_more;
	struct operand result;
	struct operand arguments[SIGNATURE_MAX_ARGUMENTS];
};

static inline size_t signature_size(const struct signature *signature)
{
	return offsetof(struct signature, arguments) + signature->count * sizeof(struct operand);
}

/*
 * Replaces the arguments, or the result, with those of a text such as "arg1/s,arg2/x". Returns
 * NULL, or what is wrong with it.
 */
const char *signature_parse(struct signature *signature, const char *text, bool is_result);
