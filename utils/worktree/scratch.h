/* A private temporary folder that is removed however this process ends, even by SIGKILL. */
#pragma once

#include "utils/base/error.h"

/* Starts zeroed. */
struct scratch {
	char *path;   /* with no symbolic link in it */
	int lifeline; /* another process removes the folder when this closes */
};

/* The folder is in TMPDIR, or in /tmp if that would put it below `outside`. */
bool scratch_create(struct scratch *scratch, const char *outside, struct error *error);
void scratch_remove(struct scratch *scratch);
