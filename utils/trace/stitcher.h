/* The state of stitch_thread(), and what its files share. Times are in ticks. */
#pragma once

#include "utils/trace/drafts.h"
#include "utils/trace/roles.h"
#include "utils/trace/stitch.h"
#include "utils/trace/sync_words.h"

/* A frame on the thread's real stack. Its call may have been ended already: see stitcher_call(). */
struct slot {
	struct strand *strand;
	uint64_t serial;
	uint32_t index; /* in the strand's calls */
	uint32_t function;
	uint32_t state;
	uint32_t unwritten; /* a relay's entry, without its time, until that is in the draft */
	bool is_relay;	    /* see take_relay(); it has no call */
};

typedef ARRAY(struct slot) slot_array;

struct greenlet {
	uint64_t key;
	slot_array saved;
	struct slot home; /* its strand; and if that is a coroutine's, the call that made it */
};

struct stitcher {
	const struct trace *trace;
	const struct recording *recording;
	const uint16_t *roles;
	struct stitch_follower follower;
	uint64_t now;
	uint32_t epoch;
	uint64_t serial;
	struct sync_words sync_words; /* only with --memory */

	slot_array stack;
	size_t pending;	       /* how many of its innermost frames have just been suspended */
	struct strand *waking; /* it has only been resumed since it awaited */
	uint64_t held;	       /* an entry whose strand the next words may name, if `is_holding` */
	bool is_holding;
	uint32_t job; /* the ticket of one that the thread has been given, and not begun */
	bool is_cut;  /* every frame has been abandoned, and nothing has been entered since */

	struct strand *own; /* the thread's */
	ARRAY(struct strand *) strands;
	ARRAY(struct strand *) spare;
	void *by_key;		     /* for tsearch(): the open tasks and coroutines */
	struct strand **last_parked; /* by function: a coroutine that was last seen waiting in it */

	void *greenlets;	  /* for tsearch() */
	struct greenlet *running; /* never NULL */
	size_t restored;	  /* how many of its saved frames have been resumed */
	uint32_t last_ticket;	  /* of the last hand-off */
};

/* NULL if the call has been ended. */
static inline struct strand_call *stitcher_call(const struct slot *slot)
{
	struct strand *strand = slot->strand;

	return strand && slot->index < strand->calls.count &&
			       strand->calls.items[slot->index].serial == slot->serial
		       ? &strand->calls.items[slot->index]
		       : NULL;
}

/* Where a new call goes. Only in a damaged trace does a strand end while it has frames. */
static inline struct strand *stitcher_current(const struct stitcher *stitcher)
{
	struct strand *strand = stitcher->stack.count ? array_last(&stitcher->stack)->strand
						      : stitcher->running->home.strand;

	return strand->is_open ? strand : stitcher->own;
}

/* strands.c: the life of strands and their calls. */

struct strand *strands_begin_given(struct stitcher *stitcher, enum strand_kind kind,
				   uint32_t number, uint32_t ticket);

/* Most strands have their own number for a ticket. */
static inline struct strand *strands_begin(struct stitcher *stitcher, enum strand_kind kind,
					   uint32_t number)
{
	return strands_begin_given(stitcher, kind, number, number);
}

struct strand *strands_find(const struct stitcher *stitcher, enum strand_kind kind,
			    uint32_t number);

/* Ends its remaining calls with this exit. `outer` is the strand that it ran in, or NULL. */
void strands_end(struct stitcher *stitcher, struct strand *strand, enum event_kind exit,
		 struct strand *outer);

/* Ends every strand but the thread's own. With `is_last`, the follower hears of those that wait. */
void strands_end_all(struct stitcher *stitcher, enum event_kind exit, bool is_last);

void strands_end_call(struct stitcher *stitcher, struct strand *strand, enum event_kind exit,
		      uint64_t ticks);
void strands_go_on(struct stitcher *stitcher, struct strand_call *call, uint64_t ticks);
void strands_begin_await(struct strand *strand, uint64_t since);
void strands_end_await(struct stitcher *stitcher, struct strand *strand);
void strands_free(struct stitcher *stitcher);

/* For tsearch(), over structs that begin with a uint64_t key. */
void *strands_search(void *const *root, uint64_t key);

/* greenlets.c: switches of the whole stack. */

void greenlets_begin(struct stitcher *stitcher);

/* Every frame has just been suspended, and another greenlet is to run. */
void greenlets_switch(struct stitcher *stitcher, uint32_t number);

/* Takes the entry if it is that of the running greenlet's next saved frame. */
bool greenlets_restore(struct stitcher *stitcher, enum event_kind kind, uint32_t function);

void greenlets_free(struct stitcher *stitcher);
