/*
 * Finds out whether whole files or records are missing, which no checksum can show. It compares
 * what the reader finds with the control file's counts and with the header's seals, each of which
 * gives the final size of a process's log.
 */
#pragma once

#include "utils/trace/trace.h"

struct completeness_seal {
	uint64_t process;
	uint64_t size;
};

/* Starts zeroed. */
struct completeness {
	/* What was recorded */
	uint32_t processes;
	uint32_t threads;
	uint32_t gaps;
	ARRAY(struct completeness_seal) seals;

	/* What was found */
	uint64_t logs;
	uint64_t logged_gaps;
	uint64_t blank_rings; /* left by threads that were killed while making them */
	bool has_killed_process;
};

void completeness_add_seal(struct completeness *completeness, const struct log_record *record);

/* Call it after the header is read and before the other files, which may still be growing. */
void completeness_begin(struct completeness *completeness, struct trace *trace);

/* How many bytes of records a process's log must have. */
uint64_t completeness_sealed_size(const struct completeness *completeness, uint32_t process);

/* Adds a gap for what was not found. */
void completeness_compare(const struct completeness *completeness, struct trace *trace);
void completeness_free(struct completeness *completeness);
