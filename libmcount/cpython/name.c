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

const char *names_last(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}
