/* xtrace top on a terminal. */
#pragma once

#include <signal.h>

#include "cmds/top_feed.h"

/* Shows the feed until it ends, the user leaves, or `*must_end` is set. */
bool top_screen_run(struct top_feed *feed, bool is_utf8, const volatile sig_atomic_t *must_end,
		    struct error *error);
