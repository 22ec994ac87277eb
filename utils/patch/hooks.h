/* Recognising a binary's calls to mcount and its like, whose callers need no patch. */
#pragma once

#include "arch/helper/decode.h"
#include "utils/patch/image.h"

struct hooks {
	const struct image *image;
	ARRAY(uint64_t) slots; /* the GOT entries that the loader fills with them */
};

/* The caller frees the slots. */
void hooks_find(struct hooks *hooks, const struct image *image);

bool hooks_is_hook(const struct hooks *hooks, struct arch_instruction call);
