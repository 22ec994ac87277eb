/* Building what the helper hands the runtime; see format/patch.h. */
#pragma once

#include "utils/patch/plan.h"

struct answer {
	ARRAY(struct patch) patches;
	ARRAY(struct patch_pointer) pointers;
	ARRAY(patch_fixup) fixups;
	byte_array code;
	byte_array text;
};

void answer_begin(struct answer *answer);

/* Adds a patch, with a trampoline if the verdict allows one. Add them in address order. */
struct patch *answer_add(struct answer *answer, const struct plan_function *function,
			 enum plan_verdict verdict, unsigned flags);

/* Adds a string with its terminator to the text, and returns its offset there. */
uint32_t answer_add_text(struct answer *answer, const char *text);

/* Frees the answer, and returns its malloc'd bytes. */
void *answer_finish(struct answer *answer, uint64_t stamp, size_t *size);
