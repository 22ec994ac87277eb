/* Loads xtrace's runtime into a running process, where it then stays. */
#pragma once

#include "utils/record/host.h"

#define INJECT_SONAME "libmcount.so"

/* Where the runtime has the two symbols of utils/format/attach.h. */
struct injected {
	uint64_t entry;
	uint64_t status;
};

/* They are 0 if the process has no runtime. */
struct injected inject_find(const struct peer *peer);

/* `path` is the runtime's file. A process that has this very runtime already is left as it is. */
bool inject_runtime(struct host *host, const char *path, struct injected *injected,
		    struct error *error);
