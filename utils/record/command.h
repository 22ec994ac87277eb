/* From what the user typed to the program to run. */
#pragma once

#include "utils/base/error.h"
#include "utils/record/options.h"

/* The recorder's own failures, as env has them. */
enum {
	STATUS_FAILED = 125,
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127
};

struct command {
	char *path;
	string_array words; /* followed by a NULL that is not counted */
	char *storage;	    /* of the words that came from a shebang, or from /proc */
};

/* Returns 0, or the exit status for the error. Either way, free the command. */
int command_resolve(struct command *command, const struct record_options *options,
		    struct error *error);
void command_free(struct command *command);

/* The error and exit status for an exec that failed with `cause`. */
int command_failure(const char *name, int cause, struct error *error);
