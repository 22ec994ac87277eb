/*
 * Threads and tasks that serve whoever asks: a worker that loops over a queue, a server, or an
 * event loop. The call that happened to start one does not own it, unless that call also waited for
 * it, or gave it all that it took. No trace says whose item a worker takes, so items are only
 * counted.
 *
 * The runtime links the jobs of the usual pools, and never their threads, so those need none of
 * this.
 */
#pragma once

#include "utils/gate/ledger.h"

/* What a strand has done that a worker does. Starts zeroed. */
struct habits {
	uint64_t takes;	    /* from a queue, begun */
	uint64_t taken;	    /* and completed */
	uint64_t last_take; /* when that ended, or 0 */
	uint64_t waits;
	uint64_t sleeps;
	bool runs_loop;
	bool serves;
};

/* What is kept of each open call. */
struct workers_frame {
	uint32_t function;
	uint32_t depth; /* the calls in its strand up to here, without the schedulers' */
	bool is_take;
	bool is_in_loop;     /* an event loop has called it, but not for a task */
	bool begins_request; /* work that is handed on here is the server's next request */
};

struct workers {
	struct ledger *ledger;
	const uint16_t *roles; /* from roles_find() */
	uint8_t *deeds;	       /* by function */
	struct globs index;
	ARRAY(struct worker) found;
};

struct workers workers_new(struct ledger *ledger, const uint16_t *roles);

/* `caller` is NULL for a strand's outermost call. `account` is the one that the call spends. */
struct workers_frame workers_enter(struct workers *workers, const struct workers_frame *caller,
				   uint32_t function, struct habits *habits, uint32_t account);
void workers_leave(const struct workers_frame *frame, struct habits *habits, bool has_returned,
		   uint64_t time);

/* The strand with this account has ended. If it is a worker, its account is kept. */
void workers_end(struct workers *workers, const struct habits *habits, uint32_t account,
		 bool has_returned, uint64_t time);

/* Once all accounts have their parents: gives each worker to its owner, and frees the rest. */
void workers_finish(struct workers *workers);
