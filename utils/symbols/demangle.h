/* From a symbol to what people call the function. Both results are malloc'd. */
#pragma once

/* Everything the symbol says: "int ns::twice<int>(int) [clone .isra.0]". */
char *demangle_signature(const char *symbol);

/* The name that is shown and matched: "ns::twice<int>". */
char *demangle_name(const char *symbol);
