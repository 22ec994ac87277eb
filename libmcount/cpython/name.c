#include "libmcount/cpython/name.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct name names_in(char *module, char *outer, const char *member)
{
	struct name name = { .module = module, .qualname = outer };

	if (member && !outer)
		name.qualname = strdup(member);
	else if (member && asprintf(&name.qualname, "%s.%s", outer, member) < 0)
		name.qualname = NULL;
	if (member)
		free(outer);
	return name;
}

void names_free(const struct name *name)
{
	free(name->module);
	free(name->qualname);
	free(name->former_module);
	free(name->former_qualname);
}

const char *names_last(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}
