/* What another process has mapped, and the executable and libraries among that. */
#pragma once

#include "utils/base/intern.h"
#include "utils/stacks/target.h"
#include "utils/symbols/binary.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	const char *path; /* as the process would spell it, or "" */
	bool is_code;
	bool is_writable;
};

struct image {
	uint64_t start;
	uint64_t end; /* with its zeroed data */
	uint64_t bias;
	uint64_t data;	       /* where its writable segments begin, or `end` */
	uint64_t unwind_index; /* the address of its .eh_frame_hdr, or 0 */
	const char *path;
	bool is_opened;
	struct binary *binary;
};

/* Starts zeroed. Both arrays are in address order. */
struct images {
	struct target *target;
	ARRAY(struct mapping) mappings;
	ARRAY(struct image) all;
	struct intern paths;
};

/* False, with errno set, if the process's mappings cannot be listed. */
bool images_load(struct images *images, struct target *target);
void images_free(struct images *images);

/* These give NULL if there is none at the address. */
const struct mapping *images_mapping_at(const struct images *images, uint64_t address);
struct image *images_at(const struct images *images, uint64_t address);

/* From its file. If that is out of reach or replaced, from memory, without symbols. Or NULL. */
struct binary *images_binary(struct images *images, struct image *image);

/* NULL if it has no symbol. */
const struct binary_function *images_function_at(struct images *images, uint64_t address);

/* The start of the function that holds the address, even if it has no symbol. 0 if not known. */
uint64_t images_function_start(struct images *images, uint64_t address);
