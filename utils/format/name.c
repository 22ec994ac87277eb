#include "utils/format/name.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "utils/format/prefix.h"

#define FUSED_PREFIX "__pyx_fuse_"

char *name_compose(const char *module, const char *qualname, const char *file)
{
	char *name;
	int length;

	if (strcmp(qualname, NAME_BODY) == 0)
		length = asprintf(&name, "<module:%s>", *module ? module : file);
	else if (strcmp(qualname, NAME_STRING) == 0 && *module)
		length = asprintf(&name, "<string:%s>", module);
	else if (!*module || strcmp(module, NAME_MAIN_MODULE) == 0 ||
		 strcmp(module, NAME_BUILTINS_MODULE) == 0)
		return strdup(qualname);
	else
		length = asprintf(&name, "%s.%s", module, qualname);
	return length < 0 ? NULL : name;
}

bool name_is_top_level(const char *qualname)
{
	return strcmp(qualname, NAME_BODY) == 0 || strcmp(qualname, NAME_STRING) == 0;
}

const char *name_unfused(const char *name)
{
	while (text_starts_with(name, FUSED_PREFIX)) {
		name += strlen(FUSED_PREFIX);
		while (isdigit((unsigned char)name[0]) ||
		       (name[0] == '_' && isdigit((unsigned char)name[1])))
			name++;
	}
	return name;
}

int name_compare_aliases(const char *left, const char *right)
{
	int hidden = (left[0] == '_') - (right[0] == '_');
	int longer = (strlen(left) > strlen(right)) - (strlen(left) < strlen(right));

	return hidden ? hidden : longer ? longer : strcmp(left, right);
}

bool name_is_private(const char *dotted)
{
	return dotted[0] == '_' || strstr(dotted, "._");
}

bool name_is_import(const char *module)
{
	return strcmp(module, "importlib._bootstrap") == 0 ||
	       strcmp(module, "importlib._bootstrap_external") == 0 ||
	       strcmp(module, "zipimport") == 0;
}

bool name_joins_import(const char *module, const char *qualname)
{
	return strcmp(module, "_imp") != 0 ||
	       (!text_starts_with(qualname, "create_") && !text_starts_with(qualname, "exec_"));
}
