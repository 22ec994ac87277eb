/* Finding the data directories in a folder of traces, such as the ranks of a job leave. */
#pragma once

#include "utils/base/intern.h"

/* Whether it has a trace's files, damaged or not. */
bool folder_is_trace(const char *path);

/*
 * Adds the data directories up to three levels beneath the folder, in the order of their names with
 * numbers by value. Those that a later trace has replaced are left out. `strings` keeps the paths.
 */
void folder_find_traces(const char *folder, string_array *paths, struct intern *strings);
