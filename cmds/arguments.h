/* From the words of a command line to a command's settings. */
#pragma once

#include "cmds/command.h"

/*
 * The words end with NULL, and must outlive the settings. Returns NULL if they are wrong, or with
 * an empty error if they ask for help.
 */
struct settings *arguments_parse(const struct subcommand *command, char **words,
				 struct error *error);

/* The settings may be NULL. */
void arguments_free(const struct subcommand *command, struct settings *settings);
