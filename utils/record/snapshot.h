/* Copying a trace that is being recorded into one that stands by itself. */
#pragma once

#include "utils/record/drain.h"
#include "utils/record/naming.h"
#include "utils/record/switching.h"

/* `path` is an empty directory. Returns 0 or an errno. */
int snapshot_write(const char *path, const struct datadir *datadir, struct drain *drain,
		   struct switching *switching, const struct header *header, struct naming *naming);
