/* The names that a program gives its threads, which the kernel may not know. */
#pragma once

#include "utils/trace/trace.h"

/* Puts them in place of the kernel's. It reads the first events of each thread; see also
 * utils/format/thread_name.h. */
void thread_names_load(struct trace *trace);
