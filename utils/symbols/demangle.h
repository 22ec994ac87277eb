/*
 * From a symbol to what people call the function. It may be C++, Rust or Cython.
 * Any thread may call these.
 */
#pragma once

/* Everything the symbol says: "int ns::twice<int>(int) [clone .isra.0]". Malloc'd. */
char *demangle_signature(const char *symbol);

/* The name that is shown and matched: "ns::twice<int>". Malloc'd. */
char *demangle_name(const char *symbol);

/* The same, and the malloc'd former name of a Rust symbol (see name.h). Others have NULL. */
char *demangle_names(const char *symbol, char **former);

/* The end of the symbol that marks a compiler's copy or part of a function: ".cold", or "". */
const char *demangle_suffix(const char *symbol);
