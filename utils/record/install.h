/* Where the rest of xtrace is: in ../lib/xtrace from the running executable. */
#pragma once

#include "utils/base/error.h"

struct install {
	char *runtime; /* a path that LD_PRELOAD can hold */
	char *helper;
	char *libraries; /* "LD_LIBRARY_PATH=..." as xtrace was started with it, or NULL */
	char *cache;	 /* the user's folder of plans, or NULL */
};

bool install_find(struct install *install, struct error *error);
void install_free(struct install *install);
