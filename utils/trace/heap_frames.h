/* How a cursor charges blocks to its frames; see walk_keep_heap(). For this folder alone. */
#pragma once

#include "utils/trace/cursor.h"

/* Takes a SYNC_ALLOCATE, with its values. */
void heap_frames_allocate(struct cursor *cursor, uint64_t sync, const uint64_t values[2]);

/* For a frame with values that has just left `wanted`. Unless shown, its bytes are its caller's. */
void heap_frames_pass_on(struct cursor *cursor, const struct cursor_frame *frame, bool is_shown);

/* For a thread's outermost frame, with values, that has ended unshown. This may reuse its place. */
void heap_frames_keep_outside(struct cursor *cursor, const struct cursor_frame *frame);
