/*
 * What xtrace-helper hands the runtime for one binary: a header, then `count` patches,
 * `fixup_count` fixups, `code_size` bytes of trampolines, and `refusals_size` bytes of text.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "utils/format/control.h"

/* The longest that instructions covering a jump can be. */
#define PATCH_MAX_DISPLACED 19

struct patch_header {
	uint64_t count;
	uint64_t fixup_count;
	uint64_t code_size;
	uint64_t refusals_size; /* lines of a reason, a tab and a name */
};

/* Sorted by `start`, an address as the binary's file counts them. */
struct patch {
	uint64_t start;
	uint32_t trampoline;  /* an offset in the code */
	uint8_t from_outside; /* only calls from other binaries are to be recorded */
	uint8_t length;
	uint8_t original[PATCH_MAX_DISPLACED];
};

/*
 * The offset in the code of a 32-bit displacement to somewhere in the binary. It is written as if
 * the code and the binary both lay at address 0.
 */
typedef uint32_t patch_fixup;

/* A binary in a process, as -P, -U, --libcall and --interpreter see it. */
struct patch_subject {
	const char *path;
	bool is_executable;
	bool is_interpreter;
};

/* Whether LIB names the binary: by a glob, or by its file name up to a '.' or '-', "lib" or not. */
bool patch_names_binary(const char *library, const struct patch_subject *subject);

/* The "@LIB" of a PATTERN[@LIB], or else its end. */
const char *patch_spec_library(const char *spec);

/* Whether a PATTERN[@LIB] is about the binary. Without a library, it is about the executable. */
bool patch_spec_applies(const char *spec, const struct patch_subject *subject);

bool patch_is_libcall(const struct control *control, const struct patch_subject *subject);

/* Whether the recording asks for any of the binary's functions. */
bool patch_is_wanted(const struct control *control, const struct patch_subject *subject);
