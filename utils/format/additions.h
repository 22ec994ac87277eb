/*
 * Kinds of call that the first releases did not record. A baseline that was made without one is
 * judged without it too, or else upgrading xtrace would look like a regression.
 */
#pragma once

/* These are bits. utils/gate/additions.c has the word for each. */
enum addition {
	ADDITION_INDEXING = 1,

	/* Functions that an object names. One that has a former name was recorded, under that. */
	ADDITION_OBJECTS = 2,
};

#define ADDITIONS_ALL (ADDITION_INDEXING | ADDITION_OBJECTS)
