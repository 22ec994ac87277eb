/* Another process, as seen through /proc: its memory, its mappings and its loaded binaries. */
#pragma once

#include <link.h>
#include <sys/types.h>

#include "utils/base/array.h"
#include "utils/base/error.h"

struct subject_mapping {
	uint64_t start, end, offset, inode;
	char rights[5]; /* such as "r-xp" */
	const char *path;
};

/* An executable or a library. Addresses are the subject's. */
struct subject_object {
	const char *path;
	char soname[64]; /* or "" */
	uint64_t start, end;
	uint64_t bias;
	uint64_t code_end; /* of the last segment of code */
	uint64_t symbols, strings, hash, gnu_hash;
	uint64_t strings_size;
};

struct subject {
	pid_t pid;
	int memory; /* fails once the process has ended or has executed another program */
	char *text; /* of the mappings */
	ARRAY(struct subject_mapping) mappings;
	ARRAY(struct subject_object) objects;
};

/* Either way, close it. */
bool subject_open(struct subject *subject, pid_t pid, struct error *error);
void subject_close(struct subject *subject);

/* Reads the mappings and the objects again. Pointers to the earlier ones become invalid. */
void subject_refresh(struct subject *subject);

/* Whether the program that was opened is still there. */
bool subject_is_there(const struct subject *subject);

bool subject_read(const struct subject *subject, uint64_t address, void *data, size_t size);

/* Writes even to code, while one of the threads is stopped. */
bool subject_write(const struct subject *subject, uint64_t address, const void *data, size_t size);

const struct subject_mapping *subject_mapping_at(const struct subject *subject, uint64_t address);
const struct subject_object *subject_object_at(const struct subject *subject, uint64_t address);

/* The address of a symbol that the object exports, or 0. `size` may be NULL. */
uint64_t subject_symbol(const struct subject *subject, const struct subject_object *object,
		       const char *name, uint64_t *size);

/* Whether the path of some mapped file has this in it. */
bool subject_maps_file(const struct subject *subject, const char *part);

/* The first object with this soname, or NULL. */
const struct subject_object *subject_library(const struct subject *subject, const char *soname);

/* The first object that exports the symbol, or NULL. */
const struct subject_object *subject_exporter(const struct subject *subject, const char *name);

/* Whether the name of a symbol that the object imports or exports begins with `prefix`. */
bool subject_mentions(const struct subject *subject, const struct subject_object *object,
		     const char *prefix);

/* An entry of the auxiliary vector, such as AT_BASE, or 0. */
uint64_t subject_auxiliary(const struct subject *subject, uint64_t type);

/* The ids of a process's threads, ascending. Free the items. */
number_array subject_threads(pid_t pid);
