/*
 * Joining a cursor that began in the middle of a thread to the one that read up to there. For
 * parts.c alone.
 *
 * The later cursor first warms up: it reads the chunks just before the seam, which repeat the open
 * frames, and gives no events. It then borrows the frames that are open at the seam. Their start
 * is not known to it, so it only notes when they end, and the earlier cursor closes them.
 *
 * A warm-up nearly always leads to the state that the earlier cursor has at the seam. If it does
 * not, the seam does not fit, and the earlier cursor has to read on by itself.
 */
#pragma once

#include "utils/trace/cursor.h"

/* All in a cursor, besides its frames, that bears on what it makes of the next words. */
struct seam_state {
	uint64_t position;
	uint64_t now;
	uint64_t last_sync; /* or `now`, if that is later */
	uint64_t debt;
	uint64_t launchers;
	uint64_t note_left; /* the bytes that a note still lacks */
	uint32_t note_type;
	uint32_t epoch;
	uint32_t is_finished;
	struct pace pace;
	struct sync_words sync_words;
};

/* As the later cursor found it. Starts zeroed. */
struct seam {
	struct seam_state state;
	ARRAY(struct cursor_level) levels;
	number_array functions; /* of the wanted frames */
};

void seam_free(struct seam *seam);

/* Takes a new cursor to the start of `chunk`, through those from `first` on. */
void seam_warm_up(struct seam *seam, struct cursor *cursor, size_t first, size_t chunk);

/* At a cursor's pause: adds an empty exit for each frame that it has shown and not closed. */
void seam_leave(struct cursor *cursor);

/* Both cursors have come to their pause, or to the end. */
bool seam_fits(const struct seam *seam, const struct cursor *earlier, const struct cursor *later);

/*
 * For a seam that fits. The earlier cursor closes the frames that the later saw end. The later
 * takes over the others, and adds the entries that the earlier has not given. So the events that
 * this adds to the two go on from all that the earlier gave.
 */
void seam_join(struct cursor *earlier, struct cursor *later);
