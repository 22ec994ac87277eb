/* A number that tells whether two processes see the same version of a file at a path. */
#pragma once

#include <sys/stat.h>

#include "utils/format/checksum.h"

#define STAMP_UNKNOWN 0 /* the trace does not say */
#define STAMP_UNSEEN 1	/* the process did not find its own file at the path */

/* Without the device, which differs between two mounts of one overlay. */
static inline uint64_t stamp_of(const struct stat *file)
{
	const uint64_t facts[] = { file->st_ino, (uint64_t)file->st_size,
				   (uint64_t)file->st_mtim.tv_sec,
				   (uint64_t)file->st_mtim.tv_nsec };

	return checksum(0, facts, sizeof(facts) / sizeof(facts[0])) | 2;
}
