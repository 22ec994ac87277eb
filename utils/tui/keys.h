/* What each key does. */
#pragma once

#include "utils/tui/session.h"

struct binding {
	unsigned keys[4]; /* as screen_read_key() gives them */
	const char *label;
	const char *help;
	void (*act)(struct session *session, int argument);
	int argument;
};

/* Ending with one that has no keys. One with no label is told of by the one before it. */
extern const struct binding bindings[];

void keys_press(struct session *session, unsigned key);
