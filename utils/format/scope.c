#include "utils/format/scope.h"

#include <fnmatch.h>
#include <string.h>

/* Libraries that are packaged under names which the rule for stems does not cover. */
static const struct {
	const char *stem;
	const char *glob;
} aliases[] = {
	{ "openblas", "libopenblas*" },	      /* libopenblasp-r0.3.21.so, libopenblas64_.so */
	{ "openblas", "libscipy_openblas*" }, /* in NumPy's and SciPy's wheels */
	{ "scipy_openblas", "libscipy_openblas*" },
};

static const char *without_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

static bool is_stem(const char *stem, const char *name)
{
	size_t length = strlen(stem);

	return strncmp(name, stem, length) == 0 && (name[length] == '.' || name[length] == '-');
}

static bool names_file(const char *library, const char *name)
{
	for (size_t i = 0; i < sizeof(aliases) / sizeof(aliases[0]); i++)
		if (strcmp(without_prefix(library, "lib"), aliases[i].stem) == 0 &&
		    fnmatch(aliases[i].glob, name, 0) == 0)
			return true;
	return fnmatch(library, name, 0) == 0 || is_stem(library, name) ||
	       is_stem(library, without_prefix(name, "lib"));
}

bool patch_names_binary(const char *library, const struct patch_subject *subject)
{
	const char *slash = strrchr(subject->path, '/');
	const char *name = slash ? slash + 1 : subject->path;

	if (strchr(library, '/'))
		return fnmatch(library, subject->path, 0) == 0;
	return names_file(library, without_prefix(name, "memfd:")) ||
	       (subject->soname && names_file(library, subject->soname));
}

const char *patch_spec_library(const char *spec)
{
	const char *at = strrchr(spec, '@');

	return at ? at : spec + strlen(spec);
}

bool patch_spec_applies(const char *spec, const struct patch_subject *subject)
{
	const char *library = patch_spec_library(spec);

	return *library ? patch_names_binary(library + 1, subject) : subject->is_executable;
}

bool patch_note(struct control *control, enum effect_kind kind, const struct patch_subject *subject,
		unsigned effect)
{
	enum control_tag tag = kind == EFFECTS_OF_PATCH ? CONTROL_PATCH : CONTROL_LIBCALL;
	bool found = false;
	size_t index = 0;

	if (kind == EFFECTS_OF_INTERPRETER) {
		found = control->interpreter && subject->is_interpreter;
		effects_note(&control->effects, kind, 0, found ? effect : 0);
		return found;
	}
	for (const char *at = NULL; (at = control_string(control, tag, at)); index++) {
		if (tag == CONTROL_PATCH ? patch_spec_applies(at, subject)
					 : patch_names_binary(at, subject)) {
			effects_note(&control->effects, kind, index, effect);
			found = true;
		}
	}
	return found;
}

bool patch_is_wanted(struct control *control, const struct patch_subject *subject)
{
	bool by_patch = patch_note(control, EFFECTS_OF_PATCH, subject, EFFECT_LOADED);
	bool by_libcall = patch_note(control, EFFECTS_OF_LIBCALL, subject, EFFECT_LOADED);

	return patch_note(control, EFFECTS_OF_INTERPRETER, subject, EFFECT_LOADED) || by_patch ||
	       by_libcall;
}
