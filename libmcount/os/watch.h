/*
 * Has the kernel mark a ring when its thread ends, is killed or calls exec.
 *
 * Each thread has a list of the robust mutexes that it holds, and the kernel marks their lock words
 * as the thread goes. A ring's watches are put on that list as if they were such mutexes. This
 * works on every file system and across PID namespaces, and needs no descriptor.
 */
#pragma once

#include "utils/format/ring.h"

/*
 * Watches the calling thread's new ring, whose identity must be filled in. If the ring cannot be
 * watched, it counts as in use until watch_end().
 */
void watch_begin(struct ring_header *header);

/* Marks the ring as finished. Call this before the ring is unmapped. */
void watch_end(struct ring_header *header);
