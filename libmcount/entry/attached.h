/*
 * The runtime's side of xtrace record -p; see utils/format/attach.h. Such a block is ended in the
 * control file alone, and each process then takes its own hooks out, at its next call.
 */
#pragma once

/* These are recording_ended and hooks_may_go in core/feature.h. */
void attached_notice_end(void);
void attached_leave(void);
