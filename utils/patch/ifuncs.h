/* The functions that a binary exports through an ifunc, which chooses among forms at load time. */
#pragma once

#include "utils/patch/image.h"

struct ifunc_form {
	uint64_t start;
	const char *name; /* the exported one; it belongs to the image */
	bool is_weak;
};

/* By address, and then with the best name first. */
typedef ARRAY(struct ifunc_form) ifunc_forms;

void ifuncs_find(ifunc_forms *forms, const struct image *image);
