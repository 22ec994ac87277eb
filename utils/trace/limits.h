/* What the reader takes at most, so that no trace can have it use memory or time without end. */
#pragma once

#define LIMIT_THREADS (1u << 24)
#define LIMIT_FUNCTIONS (1u << 24)

/* Ids are given out in order, so few are unnamed unless logs are lost. */
#define LIMIT_UNNAMED_IDS (1u << 22)

/* Of the threads that a walk is in at once: their number, and the sum of their greatest depths. */
#define LIMIT_OVERLAPPING_THREADS (1u << 15)
#define LIMIT_FRAMES (1u << 24)

/* Places in the events file that should start a chunk and do not. */
#define LIMIT_BAD_CHUNKS (1u << 16)

/* Python installations inside the project. */
#define LIMIT_ENVIRONMENTS 1024u

/* Each is tried on every function. */
#define LIMIT_HARNESS_PATTERNS 256u

#define LIMIT_LANES (1u << 24)

/* Each takes the decoding of a chunk. */
#define LIMIT_SLEEPERS (1u << 16)

/* Of record --waits; each takes some 100 bytes. */
#define LIMIT_SYNCS (1u << 25)

/* Of record --memory: the blocks that are live at once. Each takes up to 100 bytes. */
#define LIMIT_BLOCKS (1u << 26)

/* In picoseconds, what recording may be said to add to one call. */
#define LIMIT_COST 1000000000u
