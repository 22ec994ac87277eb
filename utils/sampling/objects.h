/* The binaries that sampled processes have mapped, and what is known of the addresses in them. */
#pragma once

#include "utils/format/stack_sample.h"
#include "utils/sampling/feed.h"
#include "utils/symbols/binary.h"

/* A function as the trace names it. */
struct code_name {
	const char *name;
	const char *binary;
	enum stack_naming naming;
};

enum code_role {
	CODE_OTHER,
	CODE_INTERPRETER,
	CODE_EVALUATOR, /* the interpreter's function that runs Python or R code */
	CODE_RUNTIME,	/* xtrace's, as are the rest */
	CODE_SLOW_PATH, /* all that it calls is the runtime's work too */
	CODE_STUB,
};

/* One address in a binary. */
struct place {
	Dwarf_Frame *rules;	      /* or NULL */
	const struct code_name *name; /* of its function */
	enum code_role role;
	bool is_root; /* a thread begins there */
};

struct object {
	const char *path;
	int fd; /* -1 until its file is found */
	bool is_runtime;
	uint64_t round; /* in which its file was last checked */
	bool is_interpreter;
	struct binary *binary; /* NULL until it is read, and if that fails */
	ARRAY(Elf64_Phdr) segments;
	uint64_t entry;
	byte_array unwind_index; /* its .eh_frame_hdr */
	uint64_t unwind_index_address;
	MAP(struct place) places;	     /* by address */
	MAP(const struct code_name *) names; /* by the function's start */
};

/* Starts zeroed. The caller sets the first two. */
struct objects {
	const char *runtime; /* the path of xtrace's */
	size_t spare_descriptors;
	uint64_t round; /* the caller raises it for each batch of events */
	MAP(struct object *) all;
	MAP(struct code_name *) names;
	struct intern strings;
};

void objects_free(struct objects *objects);

/* The one copy of a name, which lasts as long as `objects`. */
const struct code_name *objects_name(struct objects *objects, struct code_name name);

/*
 * The binary that a process has mapped, or NULL if the code is no file's. The file is opened at
 * once, as it may soon be deleted.
 */
struct object *objects_find(struct objects *objects, uint32_t pid,
			    const struct feed_mapping *mapping, const char *path);

/* What to take from an address in the mapping, to have it as the file counts addresses. */
uint64_t object_bias(const struct object *object, const struct feed_mapping *mapping);

/* The end of all that is loaded, with the zeroed data. From here on, addresses are the file's. */
uint64_t object_end(const struct object *object);

/* The first call reads the binary's symbols. */
struct place object_place(struct objects *objects, struct object *object, uint64_t address);

bool object_read(const struct object *object, uint64_t address, void *data, size_t size);
