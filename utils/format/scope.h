/* Which binaries -P, -U, --libcall and --interpreter are about. */
#pragma once

#include <stdbool.h>

#include "utils/format/control.h"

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
