/*
 * The recording that this process is in. A process may be in many recordings, one after another.
 * All that belongs to one of them is here, and recording_begin() replaces it whole. Function ids
 * and names are not here, because they last as long as the process.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "arch/runtime.h"
#include "utils/format/control.h"

/* Editions are numbered from 1, and each handle has room for one; see handle.h. */
#define RECORDING_MAX_EDITION UINT16_MAX

struct recording {
	/* The sink. Its files are in `folder`. NULL until the first recording begins. */
	struct control *control;

	const _Atomic uint32_t *paused; /* the word that the hooks obey; see pause.h */

	/*
	 * The edition changes when a recording's settings differ from those of the one before. What
	 * was decided about a function in an earlier edition is then decided again; see action.h.
	 */
	uint64_t edition;
	uint64_t settings; /* their checksum */

	struct select_rule rule;
	uint32_t deepest_selection; /* that of a frame whose callees are too deep; see thread.h */
	bool has_libcall;	    /* --libcall names a library */
	bool has_lines;		    /* --lines has a pattern */
	bool has_start;		    /* so has --start-on */
	bool has_triggers;	    /* that or --stop-on; see triggers.h */
	bool filtering;		    /* some frames are to be left out */
	bool waits;		    /* syncs are being written; see sync.h */

	bool patching;		/* -P, --libcall or --interpreter may want some binaries */
	struct module *patched; /* the binaries that they have wanted; see native/patch.h */

	_Atomic(struct patterns *) patterns; /* compiled on first use */

	size_t control_size;
	char folder[PATH_MAX]; /* the run folder */
};

extern struct recording recording __attribute__((visibility("hidden")));

/*
 * Joins the recording that has this run folder. `key` is the broker's and `state` is the value of
 * LAYOUT_STATE; either may be NULL. Returns 0 or -errno. For use inside runtime_call(). If the
 * process has been in a recording, that one must be over and the process stopped; see pause.h.
 */
long recording_begin(const char *folder, const char *key, const char *state);

/*
 * Unmaps the log and the control file of a recording that is over, since NFS and FUSE cannot remove
 * a file that is mapped. A private copy takes the control file's place. For runtime_call().
 */
void recording_let_go(void);

/* For a hook that may run while another thread begins the first recording. */
static inline bool recording_has_begun(void)
{
	return arch_load_in_order(&recording.control);
}

/* Whether there is no recording, or only one whose block has ended. */
static inline bool recording_is_over(void)
{
	return !recording.control || (recording.control->paused & PAUSE_ENDED);
}

/* Whether xtrace record -p has begun the recording. */
static inline bool recording_is_attached(void)
{
	return recording.control && recording.control->attendant;
}

/* Ends such a recording if its recorder has been killed. */
void recording_check_attendant(void);

/* The enum select_mark that the patterns give a function. For use inside runtime_call(). */
unsigned recording_marks(const char *module, const char *qualname, const char *file);

void recording_wake_recorder(void);
