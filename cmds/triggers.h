/* The options of xtrace record that act when a function is called, and what is said of them. */
#pragma once

#include "cmds/command.h"
#include "utils/record/recorder.h"

/* Those that leave a trace unfit for counting, so that xtrace check does not take them. */
extern const struct option_row trigger_options[];

/* False if they are not valid, or do not go with the other options. */
bool trigger_options_check(const struct record_options *options, bool will_replay,
			   struct error *error);

/* For `on_snapshot`. */
void trigger_options_announce(const char *path, const char *cause);

/* Tells of each trigger that had no effect, or not all of it. */
void trigger_options_warn(const struct record_options *options, const struct record_result *result);
