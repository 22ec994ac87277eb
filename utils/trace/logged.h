/* The records of Python's logging, which the walk gives as marks. */
#pragma once

#include "utils/trace/walk.h"

/*
 * Replaces the `size` bytes of a NOTE_LOGGED with the mark's text, such as
 * "ERROR shop.db: no row 7 (KeyError)". Returns what the event is to have as `logged`.
 */
uint32_t logged_spell(byte_array *note, size_t size);

/* The parts of that text. They are any bytes. */
struct logged {
	char *level; /* the others lie in the same block, which is malloc'd */
	const char *logger;
	const char *message;
	const char *exception; /* its type, or "" */
};

/* For a mark whose `logged` is not 0. */
struct logged logged_split(const struct walk_event *mark);
