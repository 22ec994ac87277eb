/* The option --times, and what commands say on stderr about the times of a trace. */
#pragma once

#include "cmds/command.h"

/* Whether --times, or else the command's `prefers_net`, asks for net times. */
bool times_wants_net(const struct settings *settings);

/* If --times was given, says that it has no effect, and why. */
void times_warn_ignored(const struct settings *settings, const char *why);

/* Warns of a -t that is too short for the trace's clock. */
void times_warn_of_threshold(const struct filter *filter, const struct trace *trace);

/* The same, and warns of a --times net that the trace cannot follow. */
void times_warn(const struct settings *settings, const struct trace *trace);

/* Says what is estimated, for output that has no place where a person would read it. */
void times_tell_of_clock(const struct trace *trace);
