/*
 * The ids that related processes have given to functions and modules in earlier recordings. A
 * process keeps its ids for life, and a trace has one set of them. So new ones are numbered above
 * all that the relatives have, and then any of these processes can later be recorded together.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/record/peer.h"

/* Starts zeroed. */
struct ledger {
	uint32_t functions, modules; /* the highest of each */
	MAP(uint64_t) admitted;	     /* by kind and id, a checksum of the name */
};

/* Raises the highest ids to a process's. `status` is the address of its struct attach_status. */
void ledger_note(struct ledger *ledger, const struct peer *peer, uint64_t status);

/* False if one of the process's ids means something else in the recording, or may come to. */
bool ledger_admit(struct ledger *ledger, const struct peer *peer, uint64_t status);

void ledger_free(struct ledger *ledger);
