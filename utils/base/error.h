/* The one error convention: return false or NULL, with a message for the user in a struct error. */
#pragma once

#include <stdbool.h>

struct error {
	char text[1024];
};

/* Always returns false. */
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
