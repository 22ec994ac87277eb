/* Reading all of a binary's code and pointers on every core, to learn what leads to each piece. */
#pragma once

#include "utils/patch/image.h"

enum survey_mark {
	/* What other code does with the piece's start. */
	MARK_CALLED = 1 << 0,
	MARK_JUMPED = 1 << 1,	       /* unconditionally */
	MARK_BRANCHED = 1 << 2,	       /* by a conditional jump, or by running into it */
	MARK_DIRECT = 1 << 3,	       /* any call or jump, its own included */
	MARK_FOLDED = 1 << 4,	       /* one from a piece that is nothing else */
	MARK_ADDRESSED = 1 << 5,       /* code uses the address */
	MARK_SERVES_UNWINDER = 1 << 6, /* an unwinder calls it */

	/* Something may lead between the bytes of a patch: in the piece, or past its end. */
	MARK_ENTERED = 1 << 7,
	MARK_ENTERED_AFTER = 1 << 8,

	/* What the piece is, or does. */
	MARK_LINKAGE = 1 << 9, /* it is in a PLT */
	MARK_UNWINDS = 1 << 10,
	MARK_INSTRUMENTED = 1 << 11, /* it calls a hook */
	MARK_REJOINS = 1 << 12,	     /* it jumps into the middle of other code */
	MARK_LOOPS = 1 << 13,	     /* it jumps to its own start, before anything undecodable */
	MARK_UNDECODABLE = 1 << 14,
	MARK_READS_SCRATCH = 1 << 15,
};

typedef _Atomic uint16_t survey_marks;

/* Returns the marks of each of the image's pieces, malloc'd. */
survey_marks *survey_take(const struct image *image);
