/*
 * An output file that appears whole or not at all: until it is closed, an earlier file of that name
 * stays as it was, however the command ends. One may be open at a time.
 */
#pragma once

#include "utils/base/error.h"
#include "utils/base/output.h"

struct outfile {
	struct output out;
	const char *path;
	char *target; /* the file to replace, or NULL if `out` writes in place */
};

/*
 * A name that ends in .gz is compressed, and a symbolic link is followed. "-" is standard output.
 * That, a device, a pipe and a descriptor such as /dev/fd/3 are written in place. The path must
 * outlive the file. NULL on failure.
 */
struct outfile *outfile_open(const char *path, struct error *error);

/* Puts the file in place, and frees it. False if any of it could not be written. */
bool outfile_close(struct outfile *file, struct error *error);

/* Frees it, and leaves nothing. */
void outfile_discard(struct outfile *file);
