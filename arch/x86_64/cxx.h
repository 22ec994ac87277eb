/* What C++ code expects of a function of ours, where C cannot say it. */
#pragma once

#include <stddef.h>

/*
 * Defines `name` as a function that takes one pointer, passes it to `function`, and returns an
 * empty std::unique_ptr. The place for that result comes before the arguments, and is also
 * returned.
 */
#define ARCH_RETURNING_EMPTY_POINTER(name, function)                                               \
	static void **name(void **result, const void *argument)                                    \
	{                                                                                          \
		function(argument);                                                                \
		*result = NULL;                                                                    \
		return result;                                                                     \
	}
