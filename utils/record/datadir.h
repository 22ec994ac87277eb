/* Making and removing data directories. Nothing here ever deletes a file that is not a trace's. */
#pragma once

#include "utils/base/error.h"

struct datadir {
	char *path;	/* absolute */
	char *run;	/* the run folder, absolute */
	bool was_empty; /* it was there already */
	bool held_trace;
};

/* Makes an empty, private data directory. An earlier trace there moves to PATH.old. */
bool datadir_create(struct datadir *datadir, const char *path, struct error *error);
/* For a program that could not be started: puts back what was there. */
void datadir_undo(const struct datadir *datadir);
void datadir_free(struct datadir *datadir);

/* Deletes a directory that holds a trace and nothing else. Sets errno. */
bool datadir_remove(const char *path);
