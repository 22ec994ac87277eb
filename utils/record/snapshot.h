/* Copying a trace that is being recorded into one that stands by itself. */
#pragma once

#include "utils/record/drain.h"
#include "utils/record/naming.h"
#include "utils/record/sampler.h"
#include "utils/record/stack_sampler.h"
#include "utils/record/switching.h"

/* What has come of --snapshot-on. */
struct snapshot_tally {
	uint64_t taken;
	uint64_t missed; /* past the limit */
	uint64_t failed;
	int error; /* the errno of the last of those */
};

/* The parts of the recorder. */
struct snapshot_source {
	const struct datadir *datadir;
	struct drain *drain;
	struct switching *switching;
	struct sampler *sampler;
	struct stack_sampler *stack_sampler;
	struct header *header;
	struct naming *naming;
	struct snapshot_tally tally;
};

/* `path` is an empty directory, and `cause` may be NULL. Returns 0 or an errno. */
int snapshot_write(const struct snapshot_source *source, const char *path, const char *cause);

/* If a trigger has called for one, makes a copy beside the data directory. */
void snapshot_take_if_due(struct snapshot_source *source, const struct record_options *options);

/* Whether such copies can be made. */
bool snapshot_check_place(const struct datadir *datadir, struct error *error);
