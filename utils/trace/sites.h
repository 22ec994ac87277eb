/* Builds a trace's table of call sites from log records. For functions.c alone. */
#pragma once

#include "utils/base/map.h"
#include "utils/trace/trace.h"

struct logged_site {
	uint64_t id;
	uint64_t callee;
	uint64_t caller;
	uint64_t otherwise;
	uint32_t line;
};

/* Starts zeroed. */
struct sites {
	ARRAY(struct logged_site) logged;
	MAP(struct call_site) places; /* in native code, by their id as a uint64_t */
};

void sites_add(struct sites *sites, const struct log_record *record);

/* Once function_of_id is made: adds the sites' ids to it, and fills in the trace's sites. */
void sites_finish(struct sites *sites, struct trace *trace);

void sites_free(struct sites *sites);
