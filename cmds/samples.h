/* How the commands that show sampled frames come by them. */
#pragma once

#include "cmds/command.h"

bool samples_are_shown(const struct settings *settings, const struct trace *trace);

/* If they are, has the trace's trees and statistics include them, until sampled_free(). */
void samples_prepare(const struct settings *settings, struct trace *trace);

/* Tells of options that had no effect, or that left the samples out. */
void samples_warn(const struct settings *settings, const struct trace *trace);

/* For a comparison of two traces. */
void samples_tell_of_comparison(const struct trace *before, const struct trace *after);
