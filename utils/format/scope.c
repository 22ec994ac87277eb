#include "utils/format/scope.h"

#include <fnmatch.h>
#include <string.h>

static bool is_stem(const char *stem, const char *name)
{
	size_t length = strlen(stem);

	return strncmp(name, stem, length) == 0 && (name[length] == '.' || name[length] == '-');
}

bool patch_names_binary(const char *library, const struct patch_subject *subject)
{
	const char *slash = strrchr(subject->path, '/');
	const char *name = slash ? slash + 1 : subject->path;

	return fnmatch(library, strchr(library, '/') ? subject->path : name, 0) == 0 ||
	       is_stem(library, name) ||
	       (strncmp(name, "lib", 3) == 0 && is_stem(library, name + 3));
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

bool patch_is_libcall(const struct control *control, const struct patch_subject *subject)
{
	for (const char *at = NULL; (at = control_string(control, CONTROL_LIBCALL, at));)
		if (patch_names_binary(at, subject))
			return true;
	return false;
}

bool patch_is_wanted(const struct control *control, const struct patch_subject *subject)
{
	for (const char *at = NULL; (at = control_string(control, CONTROL_PATCH, at));)
		if (patch_spec_applies(at, subject))
			return true;
	return (control->interpreter && subject->is_interpreter) ||
	       patch_is_libcall(control, subject);
}
