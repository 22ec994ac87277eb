/* Putting a session on the screen, whatever its size. */
#pragma once

#include "utils/tui/screen.h"
#include "utils/tui/session.h"

/* The rows that a pane has for its list; at least 1. */
int draw_list_height(const struct session *session);

/* Scrolls the pane to keep its cursor in sight. Returns the last line, which is the prompt's. */
struct screen_line draw_session(struct session *session);
