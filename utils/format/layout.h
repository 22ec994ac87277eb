/* The files of a data directory. doc/format.md describes each of them. */
#pragma once

#define FORMAT_VERSION 1

#define LAYOUT_DEFAULT_DIRECTORY "xtrace.data"

/*
 * Where a later trace moves the earlier one; each follows the directory's name. The second is for a
 * directory that has to stay where it is, such as a mount point.
 */
#define LAYOUT_OLD ".old"
#define LAYOUT_OLD_NAME "old"
#define LAYOUT_OLD_INSIDE "/" LAYOUT_OLD_NAME

#define LAYOUT_HEADER "header"
#define LAYOUT_EVENTS "events"

/* In a folder of traces: a line of HOST=TIME for each host whose clock is known to be off. */
#define LAYOUT_CLOCK_OFFSETS "clock-offsets"

/* All that a data directory holds if its trace was lost or never made: a line that says why. */
#define LAYOUT_FAILURE "failure"

#define LAYOUT_STACK_SAMPLES "stack-samples"

/*
 * Traced processes write only below the run folder. Its name is random, so that a daemon left over
 * from an earlier recording cannot write into a later one at the same path.
 */
#define LAYOUT_RUN_PREFIX "run-"
#define LAYOUT_CONTROL "control"
#define LAYOUT_NEW_EVENTS "events.new" /* while --keep-last shortens the events file */
/* For the program that began the recording, which removes it. */
#define LAYOUT_WARNINGS "warnings"
#define LAYOUT_LOG ".log"	/* after a process number */
#define LAYOUT_LOG_BLOCK 4096u	/* a log is a whole number of these long */
#define LAYOUT_RING ".ring"	/* after a thread number */
#define LAYOUT_COPY ".copy"	/* of a binary, after a number; see LOG_PIN */
#define LAYOUT_ANSWER ".answer" /* after a number; only the first release left these */

/* The variable that gives the runtime the run folder's absolute path. If empty, do not trace. */
#define LAYOUT_ENVIRONMENT "XTRACE_RUN"

/* The one that tells a child that its parent has called start() or stop(). */
#define LAYOUT_STATE "XTRACE_STATE"
#define LAYOUT_STARTED "started"
#define LAYOUT_STOPPED "stopped"

/* The one with the broker's key, and the one with the seccomp filters that a program inherits. */
#define LAYOUT_KEY "XTRACE_KEY"
#define LAYOUT_FILTERS "XTRACE_SECCOMP"

/* The one that gives an in-process recorder the program's pid, since its parent is the keeper. */
#define LAYOUT_HOST "XTRACE_HOST"
