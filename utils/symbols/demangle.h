/* From a symbol to what people call the function. It may be C++, Rust or Cython. */
#pragma once

/* Everything the symbol says: "int ns::twice<int>(int) [clone .isra.0]". Malloc'd. */
char *demangle_signature(const char *symbol);

/* The name that is shown and matched: "ns::twice<int>". Malloc'd. */
char *demangle_name(const char *symbol);

/* The former name of a Rust symbol (see name.h), malloc'd. NULL for others, which have none. */
char *demangle_former_name(const char *symbol);

/* The end of the symbol that marks a compiler's copy or part of a function: ".cold", or "". */
const char *demangle_suffix(const char *symbol);
