/*
 * A handle is all that a hook needs to record a plain call of a function, in one word:
 *
 * | edition: 16 | sited: 1 | flags: 8 | acts: 2 | enum select_mark: 5 | id: 28 | frame_type: 4 |
 *
 * The id, the type and the flags last as long as the process. The rest is what one edition of the
 * settings has decided about the function; see action.h.
 */
#pragma once

#include "libmcount/core/recording.h"
#include "libmcount/os/sys.h"
#include "utils/format/event.h"

typedef uint64_t handle_t;

enum frame_type {
	FRAME_REGION = 0,
	FRAME_PYTHON = 1,
	FRAME_STUB = 2, /* its return address is replaced by a stub */
	FRAME_CYG = 4,	/* from -finstrument-functions */
	FRAME_NATIVE = FRAME_STUB | FRAME_CYG,
	FRAME_INLINED = 8, /* with FRAME_CYG; see arch_site_opens_function() */

	/* With FRAME_STUB, those two bits say what the function returns instead. */
	FRAME_OBJECT = FRAME_STUB | 8,	  /* an object, or NULL if it raised */
	FRAME_STATUS = FRAME_STUB | 4,	  /* an int, which is negative if it raised */
	FRAME_CALLABLE = FRAME_STUB | 12, /* as FRAME_OBJECT, and the result is to be traced too */
	FRAME_TYPES = 15,

	/* With FRAME_PYTHON or FRAME_REGION: it may have ended unseen. See core/stale_frames.h. */
	FRAME_DOUBTFUL = 8,
};

#define HANDLE_MARKS_SHIFT 32
#define HANDLE_MARKS (SELECT_ARGUMENTS - 1) /* those that the filters use */
#define HANDLE_EDITION_SHIFT 48

/* The function's struct action has work to do at each call, and also when the call ends. */
#define HANDLE_ACTS ((handle_t)1 << 37)
#define HANDLE_ACTS_AT_EXIT ((handle_t)1 << 38)

/* Its entries carry the line that made the call; see sites.h. */
#define HANDLE_SITED ((handle_t)1 << 47)

#define HANDLE_FLAG(bit) ((handle_t)1 << (39 + (bit)))
#define HANDLE_PERMANENT ((HANDLE_FLAG(8) - HANDLE_FLAG(0)) | UINT32_MAX)

/* The flags of a Python function. */
#define HANDLE_GENERATOR HANDLE_FLAG(0)	     /* or a coroutine of either kind */
#define HANDLE_AWAITS HANDLE_FLAG(1)	     /* its regions are suspended with it */
#define HANDLE_SCHEDULES HANDLE_FLAG(2)	     /* it makes tasks or greenlets for its callers */
#define HANDLE_RUNS_THREAD HANDLE_FLAG(3)    /* its `self` is the Thread that names the thread */
#define HANDLE_RENAMES_THREAD HANDLE_FLAG(4) /* its arguments are a Thread and a name */

/* The flags of a native function, and of a C function that Python calls. */
#define HANDLE_UNUSUAL HANDLE_FLAG(0)	   /* see arch_site_is_unusual() */
#define HANDLE_FROM_OUTSIDE HANDLE_FLAG(1) /* recorded only when another module calls it */
#define HANDLE_SILENT HANDLE_FLAG(2)	   /* never recorded */
#define HANDLE_ASK HANDLE_FLAG(3)	   /* builtins_choose() gives a handle for each call */
#define HANDLE_BUILTIN HANDLE_FLAG(4)	   /* see builtins_hides() */
#define HANDLE_STREAM HANDLE_FLAG(5)	   /* likewise */
#define HANDLE_RELAYS HANDLE_FLAG(6)	   /* see is_relayed() in features/builtins/choose.c */
#define HANDLE_VALGRIND HANDLE_FLAG(7)	   /* from -finstrument-functions, under valgrind */

/* With any of these, a native function's entry is never on the plain path. */
#define HANDLE_SPECIAL                                                                             \
	(HANDLE_ACTS | HANDLE_UNUSUAL | HANDLE_FROM_OUTSIDE | HANDLE_SILENT | HANDLE_ASK |         \
	 HANDLE_SITED)

static inline unsigned handle_marks(handle_t handle)
{
	return handle >> HANDLE_MARKS_SHIFT & HANDLE_MARKS;
}

/* Those that matter outside a run of import frames. */
ALWAYS_INLINE unsigned handle_plain_marks(handle_t handle)
{
	return handle_marks(handle) & ~(unsigned)SELECT_JOINS;
}

/* False for a handle of an earlier edition, and also for 0 and for any pointer. */
ALWAYS_INLINE bool handle_is_current(handle_t handle)
{
	return handle >> HANDLE_EDITION_SHIFT == recording.edition;
}

/* For the high half of a handle: its edition, its plain marks, and these flags. */
#define HANDLE_PLAIN_MASK(flags)                                                                   \
	((uint32_t)((flags) >> 32) | (HANDLE_MARKS & ~SELECT_JOINS) |                              \
	 ~0u << (HANDLE_EDITION_SHIFT - 32))

/* Whether it is current, and has neither plain marks nor any of these flags, in one test. */
ALWAYS_INLINE bool handle_is_plain(handle_t handle, handle_t flags)
{
	return likely(((uint32_t)(handle >> 32) & HANDLE_PLAIN_MASK(flags)) ==
		      (uint32_t)recording.edition << (HANDLE_EDITION_SHIFT - 32));
}
