/*
 * What came of each -P, -U and --libcall, and of --interpreter, in any process. The runtime and the
 * helper note it in the control file, so that xtrace record can tell of an option with no effect.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* Of any more options of one kind, nothing is noted. */
#define EFFECTS_PER_KIND 128

enum effect {
	EFFECT_LOADED = 1,   /* a process had a binary that the option is about */
	EFFECT_SEARCHED = 2, /* the helper went through one */
	EFFECT_MATCHED = 4,  /* and found a function */
	EFFECT_TAKEN = 8,    /* which is traced; or, for -U, would otherwise have been */
};

enum effect_kind {
	EFFECTS_OF_PATCH,
	EFFECTS_OF_UNPATCH,
	EFFECTS_OF_LIBCALL,
	EFFECTS_OF_INTERPRETER,
	EFFECTS_OF_START, /* for these two, the first has EFFECT_TAKEN if any pattern has fired */
	EFFECTS_OF_STOP,
	EFFECT_KINDS,
};

/* The options of each kind are in the order of the command line. */
struct effects {
	_Atomic uint8_t of[EFFECT_KINDS][EFFECTS_PER_KIND];
};

static inline void effects_note(struct effects *effects, enum effect_kind kind, size_t index,
				unsigned effect)
{
	if (index < EFFECTS_PER_KIND)
		effects->of[kind][index] |= (uint8_t)effect;
}
