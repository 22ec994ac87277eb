/*
 * A checksum cannot tell that a whole file or record is gone. So what the reader finds is held
 * against what the control file and the header's seals say that there was.
 */
#pragma once

#include "utils/trace/trace.h"

struct census_seal {
	uint64_t process;
	uint64_t size;
};

/* Starts zeroed. */
struct census {
	/* What there was */
	uint32_t processes;
	uint32_t tasks;
	uint32_t gaps;
	ARRAY(struct census_seal) seals;

	/* What was found */
	uint64_t logs;
	uint64_t logged_gaps;
	uint64_t blank_rings; /* as a thread leaves that is killed while it makes its ring */
	bool has_killed_process;
};

void census_add_seal(struct census *census, const struct log_record *record);

/* Call it after the header is read and before the other files, which may still be growing. */
void census_begin(struct census *census, struct trace *trace);

/* How many bytes of records a process's log must have. */
uint64_t census_sealed_size(const struct census *census, uint32_t process);

/* Adds a gap for what was not found. */
void census_compare(const struct census *census, struct trace *trace);
void census_free(struct census *census);
