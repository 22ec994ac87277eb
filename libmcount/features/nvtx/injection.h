/*
 * Makes xtrace the tool of each copy of NVTX in the process. NVTX is a header, so every binary that
 * uses it has a copy. At its first use, a copy asks getenv() for the path of a tool, loads that,
 * and lets it fill in a table of functions.
 *
 * We answer that one question in place of getenv(), so the environment itself stays as it is.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Binds the object's getenv() to ours, if the object may hold NVTX. For runtime_call(). */
void nvtx_meet(const struct link_map *object, bool is_starting);

/* Leaves a gap if a copy chose its tool before this recording, and did not choose xtrace. */
void nvtx_note_missed(void);
