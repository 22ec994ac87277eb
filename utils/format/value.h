/*
 * A recorded value is a tag byte and its fields. A number is a LEB128 varint, with a signed one
 * folded so that the sign is its lowest bit. A text is a number of bytes, and the bytes.
 */
#pragma once

/* The most characters of a string, or bytes, that are kept: by default, and with --value-size. */
#define VALUE_MAX_TEXT 64u
#define VALUE_LONGEST_TEXT 65536u

/* The most items of a tuple or a list that is kept by value. */
#define VALUE_MAX_ITEMS 8

/* The most bytes of an integer that is kept by value. */
#define VALUE_MAX_BIG 32u

enum value_tag {
	VALUE_UNKNOWN, /* it could not be read */
	VALUE_NONE,
	VALUE_FALSE,
	VALUE_TRUE,
	VALUE_INT,	 /* signed */
	VALUE_BIG_INT,	 /* text: little-endian, in two's complement */
	VALUE_FLOAT,	 /* the 8 bytes of a double */
	VALUE_FLOAT32,	 /* 4 bytes */
	VALUE_COMPLEX,	 /* two doubles */
	VALUE_STR,	 /* its whole length, and text: the start of it in UTF-8 */
	VALUE_BYTES,	 /* likewise */
	VALUE_CONTAINER, /* text: its type; its length */
	VALUE_ARRAY,	 /* texts: its type, and dtype or ""; how many dimensions, and each one */
	VALUE_TYPE,	 /* text: its name */
	VALUE_DTYPE,	 /* likewise */
	VALUE_OBJECT,	 /* text: its type */
	VALUE_RAISED,	 /* text: the exception's type */
	VALUE_MORE,	 /* there was no room for the rest */

	/* Of native functions. */
	VALUE_UNSIGNED,
	VALUE_HEX,	/* a number, or a pointer */
	VALUE_CHAR,	/* a number */
	VALUE_C_STRING, /* whether it goes on, and text */
	VALUE_BAD,	/* a pointer that cannot be followed */
	VALUE_WORD,	/* texts: its type, and how it reads, such as an enumerator */

	/* Of NumPy's scalars. */
	VALUE_FLOAT16,	 /* 2 bytes */
	VALUE_COMPLEX64, /* two floats */

	VALUE_TUPLE, /* the number of items, and each one; no item is of these two tags */
	VALUE_LIST,

	VALUE_ARRAY_TYPE,  /* as VALUE_ARRAY, without the size of each dimension */
	VALUE_OTHER_DTYPE, /* texts: its type, which is not NumPy's, and its name */

	/* These come before a value. */
	VALUE_OF_TYPE = 32, /* text: its type, where the tag does not tell */
	VALUE_KEYWORD,	    /* text: the name that it was passed by */
	VALUE_SELF,	    /* it is the object of a method of C */
	VALUE_CUT_AT,	    /* a number, which stands for VALUE_MAX_TEXT in this value */

	/* These follow a call's last argument, and say how the call was written. */
	VALUE_BY_OPERATOR = 48, /* text: the operator that made the call, such as "*=" */

	/*
	 * Text: an enum value_passed for each parameter but *args and **kwargs. The types of what
	 * those two hold follow, as values.
	 */
	VALUE_AS_PASSED,
};

enum value_passed {
	VALUE_NOT_PASSED, /* it has its default */
	VALUE_PASSED_BY_POSITION,
	VALUE_PASSED_BY_KEYWORD,
	VALUE_PASSED_SOMEHOW,
};
