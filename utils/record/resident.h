/* With --memory, reading each traced process's resident size into the header. */
#pragma once

#include "utils/record/header.h"

struct resident_process {
	uint32_t number;
	pid_t pid;	/* as /proc has it; 0 until its log has been read */
	uint64_t birth; /* see PROCESS_BIRTH */
	uint64_t found_at;
	uint64_t next_reading;
	uint64_t bytes; /* the last that were written */
	uint64_t peak;
};

/* Starts zeroed. Times are monotonic. */
struct residents {
	ARRAY(struct resident_process) living;
	uint32_t numbered;
	uint64_t next_pass;
};

/* Call before each pass over the rings. It takes the readings that are due. */
void residents_read(struct residents *residents, const struct record_pass *pass);

void residents_free(struct residents *residents);
