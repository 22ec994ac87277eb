/* Making and removing data directories. Nothing here ever deletes a file that is not a trace's. */
#pragma once

#include "utils/base/error.h"

struct datadir {
	char *path;	/* absolute */
	char *run;	/* the run folder, absolute */
	char *old;	/* where the earlier trace is now, or NULL if there was none */
	bool was_there; /* the directory itself is the user's, and not one made for this trace */
};

/*
 * Makes a data directory, or takes one that is there without changing its owner or mode. All that
 * goes into it is private. An earlier trace moves to PATH.old, or to PATH/old if the directory
 * cannot or should not be renamed.
 */
bool datadir_create(struct datadir *datadir, const char *path, struct error *error);
/* For a program that could not be started: puts back what was there. */
void datadir_undo(const struct datadir *datadir);
void datadir_free(struct datadir *datadir);

/* Deletes a directory that holds a trace and nothing else. Sets errno. */
bool datadir_remove(const char *path);
