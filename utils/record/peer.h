/* Another process, as seen through /proc: its memory, its mappings and its loaded binaries. */
#pragma once

#include <link.h>
#include <sys/types.h>

#include "utils/base/array.h"
#include "utils/base/error.h"

struct peer_mapping {
	uint64_t start, end, offset, inode;
	char rights[5]; /* such as "r-xp" */
	const char *path;
};

/* An executable or a library. Addresses are the peer's. */
struct peer_object {
	const char *path;
	char soname[64]; /* or "" */
	uint64_t start, end;
	uint64_t bias;
	uint64_t code_end; /* of the last segment of code */
	uint64_t symbols, strings, hash, gnu_hash;
	uint64_t strings_size;
};

struct peer {
	pid_t pid;
	int memory; /* fails once the process has ended or has executed another program */
	char *text; /* of the mappings */
	ARRAY(struct peer_mapping) mappings;
	ARRAY(struct peer_object) objects;
};

/* Either way, close it. */
bool peer_open(struct peer *peer, pid_t pid, struct error *error);
void peer_close(struct peer *peer);

/* Reads the mappings and the objects again. Pointers to the earlier ones become invalid. */
void peer_refresh(struct peer *peer);

/* Only the mappings, for a peer that has a pid and a `memory` of -1. False if that is refused. */
bool peer_read_mappings(struct peer *peer);

/* Whether the program that was opened is still there. */
bool peer_is_there(const struct peer *peer);

bool peer_read(const struct peer *peer, uint64_t address, void *data, size_t size);

/* Writes even to code, while one of the threads is stopped. */
bool peer_write(const struct peer *peer, uint64_t address, const void *data, size_t size);

const struct peer_mapping *peer_mapping_at(const struct peer *peer, uint64_t address);
const struct peer_object *peer_object_at(const struct peer *peer, uint64_t address);

/* The address of a symbol that the object exports, or 0. `size` may be NULL. */
uint64_t peer_symbol(const struct peer *peer, const struct peer_object *object, const char *name,
		     uint64_t *size);

/* Whether the path of some mapped file has this in it. */
bool peer_maps_file(const struct peer *peer, const char *part);

/* The first object with this soname, or NULL. */
const struct peer_object *peer_library(const struct peer *peer, const char *soname);

/* The first object that exports the symbol, or NULL. */
const struct peer_object *peer_exporter(const struct peer *peer, const char *name);

/* Whether the name of a symbol that the object imports or exports begins with `prefix`. */
bool peer_mentions(const struct peer *peer, const struct peer_object *object, const char *prefix);

/* An entry of the auxiliary vector, such as AT_BASE, or 0. */
uint64_t peer_auxiliary(const struct peer *peer, uint64_t type);

/* The ids of a process's threads, ascending. Free the items. */
number_array peer_threads(pid_t pid);
