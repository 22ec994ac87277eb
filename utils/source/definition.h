/* Finding where a function's definition ends, in source code that may not have it at all. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * `text` starts at the line that is said to define the function, and is terminated. These return
 * the length of the definition, in whole lines, or 0 if that line does not define a function
 * `name`. They look at no more than `size` bytes, and return that if the definition goes on.
 */
size_t definition_in_python(const char *text, size_t size, const char *name);
size_t definition_in_braces(const char *text, size_t size, const char *name);

/* The same for R, whose definitions need not have a name. */
size_t definition_in_r(const char *text, size_t size);

/* Overwrites the comments of some Python code with spaces. */
void definition_blank_comments(char *text);

/* Whether the line begins a Python class `name`. */
bool definition_is_class(const char *text, size_t size, const char *name);
