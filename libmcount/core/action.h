/*
 * What the recording does at each function. The filters' marks fit in the function's handle, and
 * anything more is in its struct action.
 *
 * A function is decided on at its first call, and again at its first call after the settings have
 * changed. Its id stays the same throughout.
 */
#pragma once

#include "libmcount/core/handle.h"
#include "utils/format/log.h"

struct action {
	uint16_t triggers; /* SELECT_START and SELECT_STOP; see triggers.h */
	uint8_t values;	   /* SELECT_ARGUMENTS, SELECT_RESULT and SELECT_BACKTRACE */
	uint8_t sync;	   /* 0, or the sync that a call writes; see features/waits/python.h */
	bool syncs_at_exit;
	uint8_t handoff; /* 0, or its row in features/lanes/handoffs.c */
	bool imports;	 /* it is NAME_IMPORTER */
	bool logs;	 /* its argument is a record; see features/logging/records.h */
	bool lines;	 /* --lines has chosen it; for a builtin, see features/lines/tracer.h */

	/* With that: its name, and the serial of the last process that left a gap for its lines. */
	uint32_t lines_lost_in;
	const char *name;

	/* Where the values are. Whoever asks for a decision fills these in afterwards. */
	const struct parameters *parameters; /* of a Python function */
	const struct signature *signature;   /* of a native one */
};

/* Actions are indexed by id, in blocks that are mapped when first needed and never move. */
#define ACTION_BLOCK (1u << 15)

extern struct action *action_blocks[] __attribute__((visibility("hidden")));

/* For a function whose handle has HANDLE_ACTS. The low half of the handle is enough. */
ALWAYS_INLINE struct action *action_of(handle_t handle)
{
	uint32_t id = event_operand(handle);

	return &action_blocks[id / ACTION_BLOCK][id % ACTION_BLOCK];
}

/* Which of a function's values are to be recorded. */
ALWAYS_INLINE unsigned action_values(handle_t handle)
{
	return handle & HANDLE_ACTS ? action_of(handle)->values : 0;
}

ALWAYS_INLINE bool action_has_lines(handle_t handle)
{
	return (handle & HANDLE_ACTS) && action_of(handle)->lines;
}

/* The rest are for use inside runtime_call(). */

/*
 * Gives a LOG_FUNCTION, LOG_NATIVE or LOG_SITE a new id, and logs it. Returns a handle with that
 * id, which has yet to be decided on, or else 0 and leaves a gap. `kind` has its type and flags.
 */
handle_t action_log_function(struct log_record *record, handle_t kind);

/* Decides on a function that has these enum select_mark. Returns its current handle. */
handle_t action_decide(handle_t handle, unsigned marks);

/*
 * Decides on the function that a LOG_FUNCTION names, and returns its current handle, or 0. If it
 * has no `earlier` handle, this logs it first.
 */
handle_t action_name(handle_t earlier, struct log_record *record, handle_t kind);

/* The marks of the patterns that match any of the names in a LOG_FUNCTION record. */
unsigned action_marks(const struct log_record *record);

/* As action_name(), with the record by which the function was logged. */
handle_t action_renew(handle_t handle);
