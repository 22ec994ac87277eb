/* Making and removing data directories. Nothing here ever deletes a file that is not a trace's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "utils/base/error.h"

/* In the folder of a job, each rank's data directory has this name and then its number. */
#define DATADIR_RANK_PREFIX "rank-"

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

/*
 * Sets aside what an earlier recording has left in the folder of a job with so many ranks: a single
 * trace, and the ranks that this job lacks. All of its ranks may call this at once.
 */
bool datadir_clear_for_job(const char *folder, uint32_t size, struct error *error);

/* For a program that could not be started: puts back what was there. */
void datadir_undo(const struct datadir *datadir);
void datadir_free(struct datadir *datadir);

/*
 * Creates a file and maps it, as the runtime will its rings. NULL if the file system does not show
 * what is stored in such a mapping to those who read the file.
 */
void *datadir_share(const char *path, const void *data, size_t size, struct error *error);

/* These take a descriptor of the header file. */
bool datadir_is_deleted(const struct datadir *datadir, int header);
bool datadir_is_exposed(const struct datadir *datadir, int header);

/* Makes the first free one of DIR.1, DIR.2 and so on. Malloc'd, or NULL with errno set. */
char *datadir_make_sibling(const char *directory);

/* Deletes a directory that holds a trace and nothing else. Sets errno. */
bool datadir_remove(const char *path);
