/* The options that say what to read, so that a command which xtrace suggests reads the same. */
#pragma once

#include "cmds/command.h"

/* Those among the options that `command` was given. The caller frees the array's items. */
string_array shared_words_find(const struct subcommand *command, const struct settings *settings);

/* Only those that choose the trace, each after a space and quoted for a shell. Malloc'd. */
char *shared_words_choose_trace(const struct settings *settings);
