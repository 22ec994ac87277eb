#include "utils/format/name.h"

#include <stdio.h>
#include <string.h>

char *name_compose(const char *module, const char *qualname, const char *file)
{
	char *name;
	int length;

	if (strcmp(qualname, "<module>") == 0)
		length = asprintf(&name, "<module:%s>", *module ? module : file);
	else if (!*module || strcmp(module, NAME_MAIN_MODULE) == 0)
		return strdup(qualname);
	else
		length = asprintf(&name, "%s.%s", module, qualname);
	return length < 0 ? NULL : name;
}

bool name_is_import(const char *module)
{
	return strcmp(module, "importlib._bootstrap") == 0 ||
	       strcmp(module, "importlib._bootstrap_external") == 0 ||
	       strcmp(module, "zipimport") == 0;
}
