/*
 * Accounts of calls, for budgets. Each call of a scope has one, and so has each piece of work that
 * is handed on. A call is charged to the innermost account alone. When an account is settled, it is
 * judged, and its bill goes to its parent.
 *
 * That happens as it closes, unless it is kept: work that it has handed on may be read much later,
 * in another thread. Kept accounts are settled at the end, children first.
 */
#pragma once

#include "utils/gate/meters.h"

#define NO_ACCOUNT 0u

/* Where a frame is. A zeroed one is outside all frames. */
struct place {
	uint32_t account;
	uint32_t node;	   /* in the meters' paths */
	uint32_t own_site; /* the project's innermost line, or 0 */
	uint32_t opened;   /* how many accounts the frame has opened, as a scope */
};

/* A frame's entry or exit, as the ledger needs it. */
struct turn {
	uint32_t function;
	uint32_t site;
	bool is_resume;
	bool is_suspension;
	uint64_t time;
	const struct thread *thread; /* these two tell generators apart, as far as can be */
	uint64_t lane;
};

struct account {
	struct bill bill;
	struct bill guests; /* counts here, but reaches the parent by another way if at all */
	uint32_t parent;
	uint32_t scope;	   /* its pattern, or NO_PATTERN for work that is handed on */
	uint32_t function; /* the scope's */
	bool is_live;
	bool is_kept;
	uint8_t doubts; /* enum doubt: it has handed on work that cannot be followed */
	uint64_t end;
	uint64_t fed; /* how many items it has put into queues; see workers.h */

	/*
	 * Generators of one function that are suspended at the same time in one lane cannot be told
	 * apart. Each of their runs is settled into an account that they share, and their mean is
	 * judged: it is never more than the worst of them spent.
	 */
	uint32_t shared;
	uint64_t holders; /* these two are of a shared account */
	uint64_t suspended;
};

struct ledger {
	struct meters *meters;
	ARRAY(struct account) accounts;
	number_array spare;
	MAP(uint32_t) shared; /* by thread, lane, function and pattern */
};

struct ledger ledger_new(struct meters *meters);

/* Settles all that is left, and frees the ledger. */
void ledger_end(struct ledger *ledger);

/* Adding an account moves them. */
static inline struct account *ledger_at(const struct ledger *ledger, uint32_t account)
{
	return &ledger->accounts.items[account];
}

/* The place of a frame that is shown, still in its caller's account. */
struct place ledger_enter(struct ledger *ledger, const struct place *caller,
			  const struct turn *turn);

/* Charges the call that has this place. */
void ledger_charge(struct ledger *ledger, struct bill *bill, const struct place *place,
		   const struct turn *turn);

/* Opens an account for each scope that begins here. A scope inside another is part of that one. */
void ledger_open(struct ledger *ledger, struct place *place, const struct turn *turn);
void ledger_close(struct ledger *ledger, const struct place *place, const struct turn *turn);

/* An account for work that is handed on. Its parent must be kept, or be NO_ACCOUNT. */
uint32_t ledger_begin_work(struct ledger *ledger, uint32_t parent);
void ledger_end_work(struct ledger *ledger, uint32_t account);

void ledger_keep(struct ledger *ledger, uint32_t account);

/* The live accounts, each before its parent. It cuts any circle that a damaged trace has made. */
number_array ledger_order(struct ledger *ledger);
