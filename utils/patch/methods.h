/*
 * Finding the PyMethodDef structures in a binary's data. It goes by their shape, so the runtime
 * checks that each function is what it seems before it trusts the arguments.
 */
#pragma once

#include "utils/patch/data.h"

/* Strings belong to the image. */
struct method {
	uint64_t function;
	uint64_t place; /* of the pointer to it */
	const char *name;
	const char *owner; /* the name of its module or type, or NULL if the file does not tell */
	uint16_t convention;
	bool has_several_owners;
	bool stands_for_slot; /* METH_COEXIST */
};

/* By function, and then with the best name first. */
typedef ARRAY(struct method) method_array;

void methods_find(method_array *methods, const struct data *data);
