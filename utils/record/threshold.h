/* -t while recording. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Removes the calls that begin and end within `events` and take less than `ticks`, and returns how
 * many events are left. A few short calls survive, across a chunk's end or an epoch's; the reader
 * knows the threshold and leaves those out.
 */
size_t threshold_apply(uint64_t *events, size_t count, uint64_t ticks);
