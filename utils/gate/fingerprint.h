/* Telling whether a test has been edited since its baseline was made. */
#pragma once

#include "utils/source/sources.h"

/*
 * A hash of the function's source, with its decorators, or 0 if that cannot be read. What a
 * formatter changes is left out: comments, spaces, commas, parentheses and the kind of quotes.
 */
uint32_t fingerprint_function(struct sources *sources, const struct trace *trace,
			      const struct function *function);

/* Whether pytest runs the fixture for tests that do not ask for it. */
bool fingerprint_is_autouse(struct sources *sources, const struct trace *trace,
			    const struct function *fixture);

/* Whether one run of the fixture serves many tests. */
bool fingerprint_is_shared(struct sources *sources, const struct trace *trace,
			   const struct function *fixture);

static inline bool fingerprints_differ(uint32_t left, uint32_t right)
{
	return left && right && left != right;
}
