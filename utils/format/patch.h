/*
 * What xtrace-helper hands the runtime for one binary: a header, patches, pointers, fixups, the
 * trampolines' code, and text.
 *
 * For -P and its like, it holds the patches to apply, and its text is lines of a reason, a tab and
 * the name of a refused function, and then the names under which ifuncs export patched ones.
 *
 * A table of callables holds every function that Python might be given, patchable or not, for the
 * runtime to choose from. Its text is the patches' strings.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "arch/patch.h"

/* Goes up whenever the same binary would get other patches, which makes cached ones stale. */
#define PATCH_VERSION 8

struct patch_header {
	uint64_t check; /* of all that follows */
	uint64_t stamp; /* see patch_stamp() */
	uint64_t count;
	uint64_t pointer_count;
	uint64_t fixup_count;
	uint64_t code_size;
	uint64_t text_size;
};

enum patch_flag {
	PATCH_FROM_OUTSIDE = 1, /* only calls from other binaries are to be recorded */
	PATCH_METHOD = 2,	/* a PyMethodDef in the binary's data points at it */
	PATCH_SHARED = 4,	/* it has several names */
	PATCH_INSTRUMENTED = 8, /* it calls a hook itself */
	PATCH_EXPORTED = 16,
	PATCH_BY_POINTER = 32, /* see struct patch_pointer */
	PATCH_FUSED = 64,      /* it may be Cython's choice among the forms of a fused function */
	PATCH_DIRECT = 128, /* code calls it other than through a pointer, and may pass anything */
};

/* Sorted by `start`, an address as the binary's file counts them. */
struct patch {
	uint64_t start;
	uint32_t size;	     /* of the function */
	uint32_t trampoline; /* an offset in the code, or 0 if it is refused */
	uint32_t name;	     /* offsets in the text: the Python name as far as the file tells, */
	uint32_t refusal;    /* and why it is refused */
	uint8_t flags;
	uint8_t length;
	uint8_t original[ARCH_MAX_DISPLACED];
	uint8_t reserved;
	uint16_t convention; /* of a method: METH_ flags, or 0 if its PyMethodDefs disagree */
};

/* A PyMethodDef's pointer, to be aimed at a hook instead of patching. Sorted by `function`. */
struct patch_pointer {
	uint64_t function;
	uint64_t place;
};

/*
 * A place in the code that refers to somewhere in the binary, for arch_fix_up(). It is written as
 * if the code and the binary both lay at address 0.
 */
typedef uint32_t patch_fixup;

struct patch_file {
	const struct patch_header *header;
	size_t size;
	const struct patch *patches;
	const struct patch_pointer *pointers;
	const patch_fixup *fixups;
	const char *code;
	const char *text;
};

/* `size` is a multiple of 8. */
uint64_t patch_check(const struct patch_header *header, size_t size);

/* Finds the parts. False if the data is not whole. */
bool patch_file_open(struct patch_file *file, const void *data, size_t size);

/* The patch of the function that holds an address, or NULL. */
const struct patch *patch_find(const struct patch_file *file, uint64_t address);

/* Changes when the binary's file does, which a build id need not. */
uint64_t patch_stamp(const struct stat *binary, bool is_interpreter);

/* Whether a cached file is this user's alone. */
bool patch_is_private(const struct stat *cached, uid_t user);
