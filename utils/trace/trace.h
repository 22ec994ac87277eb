/*
 * An open trace: what was run, its processes, threads and functions, and what it lacks. The events
 * stay on disk; see walk.h. Everything here belongs to the trace, and lasts until it is closed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "utils/base/array.h"
#include "utils/base/error.h"
#include "utils/format/log.h"
#include "utils/format/ring.h"
#include "utils/trace/clocks.h"
#include "utils/trace/gaps.h"
#include "utils/trace/recording.h"

struct function {
	const char *name;
	const char *public_name; /* see name.h; NULL if that is `name` */
	const char *former;	 /* see name.h; NULL if the name has not changed */
	bool shares_former;	 /* a function with another name has or had that name too */
	const char *module;	 /* of a native function: its library's file name */
	const char *qualname;	 /* of a native function: its whole signature */
	const char *file;	 /* of a native function without DWARF: its library */
	const char *binary;	 /* of a native function: its library's path; else NULL */
	const char *package;	 /* the top-level one, or else as `module`; see shipping.h */
	const char *parameters;	 /* if its arguments are recorded by name: each with a newline */
	const char *stands_for;	 /* NULL, or the name of the function whose dropped calls it has */
	uint32_t stand_in;	 /* the function that stands for this one, or FUNCTION_UNKNOWN */
	uint32_t line;
	enum function_kind kind;
	uint8_t awaits;	  /* enum awaits */
	uint8_t addition; /* 0, or an enum addition */
	bool shows_public_name;
	bool is_import;	  /* part of the import machinery */
	bool is_own;	  /* part of the project */
	bool is_stdlib;	  /* part of Python's standard library, in Python or in C */
	bool is_standard; /* is_stdlib, or any other C, or Python code that has no file */
	uint64_t variant; /* tells apart those that are alike in name and place */
	uint64_t named;	  /* of a region: ticks before which it was not entered */
};

static inline const char *function_public_name(const struct function *function)
{
	return function->public_name ? function->public_name : function->name;
}

/* The name for people to read. What programs read has `name`, and the public name beside it. */
static inline const char *function_shown(const struct function *function)
{
	return function->shows_public_name ? function->public_name : function->name;
}

/*
 * A line that made calls, from record --call-sites. `caller` is the function that the line is in.
 * That need not be the frame around the call, which may be a builtin's, or hidden by a filter. In
 * native code that is not traced, and in Cython code, it may be FUNCTION_UNKNOWN.
 */
struct call_site {
	const char *file;
	const char *short_file; /* the end of that, from the top of the project or the library */
	uint32_t line;
	uint32_t caller; /* an index in trace->functions */
	bool is_own;	 /* part of the project */
	bool is_cython;
};

/* What /proc said of a process, or zeros. LOG_PROCESS describes the fields. */
struct proc_view {
	uint64_t namespace;
	uint64_t birth;
	uint64_t device;
	int32_t pid;
	int32_t parent_pid;
	int32_t outer_pid;
};

/* A process image: exec starts a new one of the same actor. */
struct process {
	const struct recording *recording;
	uint32_t number;
	struct actor actor;
	int32_t pid; /* these two are those of its own PID namespace */
	int32_t parent_pid;
	int32_t pid_for_parent; /* what its parent waits for, or 0 if that is not known */
	uint64_t namespace;	/* the same for processes that are in one at the same time */
	struct proc_view proc;
	const struct process *first;  /* of its actor's images */
	const struct process *parent; /* that it was forked, spawned or exec'd from, if traced */
	uint32_t forked_from;
	const char *host;  /* as it saw it itself */
	uint32_t rank;	   /* in its job, if it has one */
	uint32_t job_size; /* how many ranks that has, or 0 if that is not known */
	bool has_rank;
	const char *executable;
	const char *command;
	const char *python; /* the version, or NULL */
	uint32_t hook;	    /* enum python_hook */
	bool is_nested;	    /* it is known to be in a PID namespace inside the recorder's */
	bool is_direct;	    /* the monitor hook has used the direct path */
	bool has_lanes;
	bool has_handoffs;
	bool has_coroutines; /* outside asyncio's tasks */
	bool names_threads;
	bool has_left;	/* it ended an in-process recording, and ran on */
	uint64_t start; /* in ticks */
	uint64_t end;	/* the latest at which it is known to have been running */
};

/* What a reader keeps of a chunk's header. */
struct chunk_place {
	uint64_t offset; /* in the events file */
	uint64_t first_ticks;
	uint32_t words;
	bool is_deep;
};

struct thread {
	const struct recording *recording;
	struct thread_identity identity;
	struct actor of_process;
	struct actor of_thread;
	bool is_vforked; /* it is a child that has yet to call exec, and `process` is its parent */
	const char *name;
	struct process *process; /* NULL if its log is missing */
	ARRAY(struct chunk_place) chunks;
	uint64_t chunks_end; /* the number of the event after the last chunk's */
	uint64_t dropped;    /* how many of its first events --keep-last has dropped */
	uint64_t ring_end;   /* the same for its ring, if that has more */
	/* Of a live trace: the ring's last events up to there, before the recorder takes them. */
	ARRAY(uint64_t) copied;
	struct pace ring_pace;
	uint32_t epoch;	 /* after the last chunk */
	bool ended;	 /* its last chunk, or its ring, has been found */
	bool is_running; /* in a live trace: it has not exited */
	uint64_t first;	 /* the ticks of its first and last events, or 0 */
	uint64_t last;
	uint64_t alive; /* when the recorder last saw it, or 0 */
};

/* An asyncio task or a greenlet. */
struct lane {
	const char *name;
	const char *creator; /* the name of the function that created it, or "" */
	const char *file;    /* where it did so */
	uint32_t line;
	uint32_t number : 31; /* in its process */
	bool is_greenlet : 1;
};

struct refusal {
	const char *reason;
	const char *name;
};

/* What patching did to one binary. */
struct patching {
	const char *path;
	uint64_t patched;
	ARRAY(struct refusal) refusals; /* by reason */
};

/* A copy that --snapshot-on has made of the trace. */
struct snapshot {
	const char *path;
	const char *cause;
};

/* Of a trace with --clock sampled. Times are in nanoseconds; LOG_SAMPLING describes them. */
struct sampling {
	uint64_t period; /* 0 if every event read the clock */
	uint64_t time;
	uint64_t misses;
	uint64_t longest_miss;
};

/* Of a trace from record --sample. stack_samples.h reads the samples. */
struct stack_sampling {
	uint64_t period; /* nanoseconds of a thread's CPU time; 0 if the trace has no samples */
	bool has_kernel; /* time in the kernel was sampled too, which needs a privilege */
};

/* How parts.h shares out the reading: on so many cores, in parts of about so many words. */
struct sharing {
	uint32_t cores;
	uint32_t words;
};

struct trace {
	const char *directory;		      /* for messages: it may name a folder, or several */
	ARRAY(struct recording *) recordings; /* in the order in which they were given */
	struct recording *recording; /* the first, and while it is being opened the only one */

	uint64_t format;
	const char *version;
	const char *command;
	const char *options;
	const char *cwd;
	const char *project;
	const char *host;
	const char *system;
	uint64_t realtime;    /* of the start, in nanoseconds since 1970 */
	uint64_t threshold;   /* the -t that it was recorded with */
	string_array harness; /* the globs from --harness */

	/* With --waits: how many thousandths of a core the program could use. Else 0. */
	uint32_t cores;

	/* Without weights, as from the first release, net times are the recorded ones. */
	bool has_weights;
	bool weights_are_timed;
	struct sampling sampling;
	struct stack_sampling stack_sampling;

	bool is_cut; /* by --keep-last */
	bool is_snapshot;
	bool has_stand_ins; /* for calls that --keep-slow has dropped */
	const char
		*runs_dropped_by; /* NULL, or the option for which coroutines may lack some runs */
	bool corrects_names;	  /* without this, its functions go by their former names */
	unsigned additions;	  /* see utils/format/additions.h */
	bool has_values;	  /* it was recorded with -A, -R or --backtrace */
	bool is_in_process;	  /* from xtrace.record() or -p, and so without an exit status */
	bool is_attached;	  /* from record -p */
	bool is_live;		  /* the recorder is still at work */
	bool has_end; /* the recorder saw the launched process end; the next four are set */
	int32_t pid;
	int status; /* a wait status */
	uint64_t events_size;
	uint64_t thread_count;

	ARRAY(struct process) processes; /* by number */
	ARRAY(struct thread) threads;	 /* by first event */
	ARRAY(struct function) functions;
	ARRAY(struct call_site) sites; /* empty without --call-sites; the first stands for none */
	ARRAY(struct lane) lanes;      /* empty until lanes_load() */
	struct lane_index *lane_index; /* for lanes.c */
	uint32_t await_function;       /* the index of <await>, or 0; see logical.h */
	struct logical *logical;       /* NULL until logical_load() */
	struct sampled *sampled; /* NULL unless sampled frames are shown; see analysis/sampled.h */
	struct heap *heap;	 /* NULL until heap_load(), and without --memory; see heap.h */
	ARRAY(struct patching) patchings;
	ARRAY(struct snapshot) snapshots;
	struct gaps gaps;
	string_array unread;  /* the data directories in a folder that could not be opened */
	string_array remarks; /* what the user should know of it, other than gaps */
	struct alignment alignment;
	uint64_t unchecked_events; /* those read from rings, which have no checksum */

	struct sharing sharing; /* zeroed, to go by the machine and the trace's size */

	/*
	 * If set, a walk calls it now and then, and last with `done` equal to `total`. The calls
	 * may come from any thread, but one at a time.
	 */
	void (*on_progress)(void *context, uint64_t done, uint64_t total);
	void *progress_context;

	struct intern strings;
};

/*
 * Opens one data directory; join.h has what most callers want. NULL if it holds nothing that can be
 * read. Lesser damage becomes a gap. If there is a book, the recording has left out its names.
 */
struct name_book;
struct trace *trace_open_with(const char *directory, struct name_book *book, struct error *error);

/* The same, with its strings kept in a table that outlasts it. */
struct trace *trace_open_part(const char *directory, struct intern *strings, struct error *error);
void trace_close(struct trace *trace);

void trace_add_remark(struct trace *trace, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* A gap that was found before the actors were has the number of a process image instead. */
void trace_give_gaps_their_actors(struct trace *trace);

/* The gap that every live trace has. */
#define TRACE_LIVE_REASON "the recording is still going on"

/* In a live trace, has the running threads' open frames last until these ticks of its first
 * recording's clock. */
void trace_extend(struct trace *trace, uint64_t now);

/* A walk may find more gaps, so ask after walk_end() has added them. */
bool trace_is_complete(const struct trace *trace);

/* Adds the gap of a LOG_GAP record in the log with this number, or in the header if that is 0. */
void trace_add_logged_gap(struct trace *trace, uint32_t log, const struct log_record *record);

/* Whether a site is a line of the function. A Cython function is a builtin in the trace. */
static inline bool trace_site_is_in(const struct trace *trace, uint32_t site, uint32_t function)
{
	return site && function != FUNCTION_UNKNOWN &&
	       (trace->sites.items[site].caller == function ||
		(trace->sites.items[site].is_cython &&
		 trace->functions.items[function].kind == FUNCTION_KIND_BUILTIN));
}

static inline bool thread_is_main(const struct thread *thread)
{
	return thread->identity.tid == thread->identity.pid;
}

/* With those that are lost, or that -t has dropped. */
static inline uint64_t thread_event_count(const struct thread *thread)
{
	return thread->chunks_end > thread->ring_end ? thread->chunks_end : thread->ring_end;
}

/* That which the files of its recording give it. */
static inline uint32_t thread_stored_number(const struct thread *thread)
{
	return thread->identity.number - thread->recording->thread_base;
}

const char *function_kind_name(enum function_kind kind);
