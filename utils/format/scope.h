/* Which binaries -P, -U, --libcall and --interpreter are about. */
#pragma once

#include <stdbool.h>

#include "utils/format/control.h"

/* A binary in a process, as -P, -U, --libcall and --interpreter see it. */
struct patch_subject {
	const char *path;
	bool is_executable;
	bool is_interpreter;
	const char *soname; /* the name that it has for itself, or NULL */
};

/*
 * Whether LIB names the binary's file name or soname: as a glob, or as its start up to a '.' or
 * '-', "lib" or not. With a slash, LIB is a glob on the path.
 */
bool patch_names_binary(const char *library, const struct patch_subject *subject);

/* The "@LIB" of a PATTERN[@LIB], or else its end. */
const char *patch_spec_library(const char *spec);

/* Whether a PATTERN[@LIB] is about the binary. Without a library, it is about the executable. */
bool patch_spec_applies(const char *spec, const struct patch_subject *subject);

/*
 * Notes an enum effect for each option of a kind, other than -U, that is about the binary. Returns
 * whether there is one.
 */
bool patch_note(struct control *control, enum effect_kind kind, const struct patch_subject *subject,
		unsigned effect);

/* Whether the recording asks for any of the binary's functions. Notes that it is loaded. */
bool patch_is_wanted(struct control *control, const struct patch_subject *subject);
