/*
 * A log is a sequence of checksummed records: the header file, which the recorder writes, and one
 * per process image, which the runtime writes. A record is a type, some numbers and some strings.
 * A type may gain fields at the end; missing ones read as 0 and "".
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOG_MAX_NUMBERS 16
#define LOG_MAX_STRINGS 8

/* Each type is followed by the indexes of its numbers and of its strings. */
enum log_type {
	/* In the header file */
	LOG_TRACE = 1,
	LOG_CLOCK = 2,
	LOG_SYMBOL = 3,
	LOG_END = 4,
	LOG_SEAL = 5,
	LOG_CUT = 6,	  /* --keep-last has dropped the oldest chunks and logs */
	LOG_SNAPSHOT = 7, /* this is a copy, made while the recording went on */
	LOG_HARNESS = 8,
	LOG_SWITCHES = 9,
	LOG_COSTS = 10,
	LOG_WEIGHTS = 11,
	LOG_SAMPLING = 12,
	LOG_COPIED = 13,
	LOG_LACKS_RUNS = 14, /* --keep-slow has dropped some runs of a coroutine, and not others */
	LOG_HAS_SITES = 33,  /* it is recorded with --call-sites */
	LOG_SLEEPER = 15,
	LOG_STACK_SAMPLING = 40, /* this and the next four are described in stack_sample.h */
	LOG_HEAP = 48,		 /* types 48 to 51 are described in heap.h */
	LOG_RESIDENT = 49,
	/* In the file of stack samples */
	LOG_STACK_SEGMENT = 41,
	LOG_STACK_FUNCTION = 42,
	LOG_STACK_THREAD = 43,
	LOG_STACK_SAMPLES = 44,
	/* In process logs */
	LOG_PROCESS = 16,
	LOG_PYTHON = 17,
	LOG_MODULE = 18,
	LOG_NATIVE = 19,
	LOG_FUNCTION = 20,
	LOG_EXIT = 21,
	LOG_PATCHES = 22,
	LOG_LABEL = 23,
	LOG_LANES = 24, /* the process's events have lanes */
	LOG_PARAMETERS = 25,
	LOG_THREAD_NAMES = 26, /* the process's events name threads */
	LOG_PIN = 29,
	LOG_DIRECT = 30, /* some Python calls bypass sys.monitoring's dispatcher */
	LOG_SITE = 31,
	LOG_LINKS = 34,
	LOG_HEAP_END = 50,
	LOG_HEAP_FREE = 51,
	/* In both */
	LOG_GAP = 32,
};

/* LOG_TRACE comes first. The command's words are each terminated by a NUL. */
enum {
	TRACE_FORMAT,
	TRACE_CLOCK,
	TRACE_TICKS,
	TRACE_MONOTONIC,
	TRACE_REALTIME,
	TRACE_THRESHOLD,
	TRACE_IN_PROCESS,
	TRACE_HAS_VALUES,
	TRACE_CORES, /* with --waits: how many thousandths of a core it could use; else 0 */
	TRACE_CORRECTS_NAMES, /* its functions may have former names; see name.h */
	TRACE_ATTACHED,	      /* by xtrace record -p; IN_PROCESS is set too */
	TRACE_ADDITIONS,      /* each enum addition that its recorder knew */
	TRACE_CLOCK_ERROR     /* nanoseconds by which REALTIME may be wrong, or 0 if not known */
};
enum {
	TRACE_VERSION,
	TRACE_RUN,
	TRACE_COMMAND,
	TRACE_OPTIONS,
	TRACE_CWD,
	TRACE_PROJECT,
	TRACE_HOST,
	TRACE_SYSTEM
};

/* LOG_CLOCK: both clocks at one moment. The latest gives the length of a tick. */
enum {
	CLOCK_AT_TICKS,
	CLOCK_AT_MONOTONIC
};

/*
 * LOG_SYMBOL names a LOG_NATIVE. START, the function's first address, tells namesakes apart. The
 * CALL fields are for one that stands for a call, if the DWARF has its line.
 */
enum {
	SYMBOL_ID,
	SYMBOL_START,
	SYMBOL_LINE,
	SYMBOL_CALL_LINE,
	SYMBOL_CALL_IS_CYTHON
};
enum {
	SYMBOL_NAME,
	SYMBOL_SIGNATURE,
	SYMBOL_FILE,
	SYMBOL_FORMER_NAME, /* see name.h; empty if the name has not changed */
	SYMBOL_CALL_FILE
};

/*
 * LOG_SNAPSHOT has a CAUSE if --snapshot-on made the copy. LOG_COPIED is then added to the
 * original's header, with the copy's PATH too.
 */
enum {
	SNAPSHOT_CAUSE,
	SNAPSHOT_PATH
};

/*
 * LOG_SLEEPER: see utils/trace/sleepers.h. FRAMES holds 32-bit function ids, outermost first, which
 * LOG_FUNCTION records in the header name. Without FRAMES, the recorder has found the thread gone,
 * or has ended. Without a TID either, the recording was paused.
 */
enum {
	SLEEPER_PROCESS,
	SLEEPER_TID,
	SLEEPER_TICKS
};
enum {
	SLEEPER_NAME,
	SLEEPER_FRAMES
};

/* LOG_HARNESS: a glob from --harness. A regular expression in a trace could take for ever. */
enum {
	HARNESS_PATTERN
};

/*
 * LOG_SWITCHES: see switch.h. With the earlier records, it has all up to UNTIL, but for those from
 * LOST_FROM to LOST_TO. These are ticks.
 */
enum {
	SWITCHES_UNTIL,
	SWITCHES_LOST_FROM,
	SWITCHES_LOST_TO
};
enum {
	SWITCHES_ENTRIES,
	SWITCHES_OWNERS
};

/* LOG_WEIGHTS: a signed weight for each enum cost, on both sides of this. The last holds. */
enum {
	WEIGHTS_ARE_TIMED = 12 /* on the program's Python, and not merely typical */
};

/* LOG_SAMPLING: the trace has --clock sampled. Times are in nanoseconds. The last holds. */
enum {
	SAMPLING_PERIOD,
	SAMPLING_TIME,	       /* for how long, in all, times came from samples */
	SAMPLING_MISSES,       /* how often a sample was overdue before the next one came */
	SAMPLING_LONGEST_MISS, /* the age of the oldest such sample */
};

/* LOG_COSTS: the picoseconds that recording adds to each, and whether a Python was timed for it. */
enum {
	COSTS_PYTHON,
	COSTS_NATIVE,
	COSTS_SYNC,
	COSTS_ARE_TIMED
};

/* LOG_END: the launched process has ended with this wait status. In-process, there is no status. */
enum {
	END_PID,
	END_STATUS,
	END_TICKS,
	END_EVENTS_SIZE,
	END_THREADS
};

/* LOG_SEAL: how many bytes of records a log held at the end. One with its end zeroed has fewer. */
enum {
	SEAL_PROCESS,
	SEAL_SIZE
};

/*
 * LOG_PROCESS comes first. FORKED_FROM is a process number, or 0 after an exec. PID and PARENT_PID
 * are as the process sees them, so the second is 0 if the parent is outside its PID namespace. The
 * numbers from NAMESPACE to OUTER_PID are 0 if there was no /proc to tell them.
 */
enum {
	PROCESS_PID,
	PROCESS_PARENT_PID,
	PROCESS_TICKS,
	PROCESS_FORKED_FROM,
	PROCESS_NAMESPACE,   /* the inode of its PID namespace, which a later one may have again */
	PROCESS_BIRTH,	     /* the kernel's start time, which exec does not change */
	PROCESS_PROC_DEVICE, /* which /proc it sees; the next two are the pids there */
	PROCESS_PROC_PID,
	PROCESS_PROC_PARENT_PID,
	PROCESS_OUTER_PID, /* if PARENT_PID is 0: its pid in the namespace around its own */
	PROCESS_RANK,	   /* 1 + its rank in a job, or 0 */
	PROCESS_JOB_SIZE   /* how many ranks that has, or 0 */
};
enum {
	PROCESS_EXECUTABLE,
	PROCESS_COMMAND,
	PROCESS_HOST /* if it is empty, that of LOG_TRACE */
};

/* LOG_PYTHON: an interpreter has finished starting. */
enum {
	PYTHON_USED_HOOK
};
enum {
	PYTHON_VERSION,
	PYTHON_PREFIX,
	PYTHON_BASE_PREFIX
};

/* LOG_MODULE: an executable or library, before the first of its functions. */
enum {
	MODULE_NUMBER,
	MODULE_BASE,
	MODULE_TICKS
};
enum {
	MODULE_PATH,
	MODULE_BUILD_ID
};

/*
 * LOG_PIN comes before a module's first LOG_NATIVE, and has LOG_MODULE's strings. STAMP is that of
 * the file that was loaded (see stamp.h). A recorder that does not find that file creates the empty
 * file COPY.copy. The process then fills it, and repeats the record with the next STEP.
 */
enum {
	PIN_MODULE = MODULE_NUMBER,
	PIN_STAMP,
	PIN_COPY,
	PIN_STEP
};
enum pin_step {
	PIN_ASKED,
	PIN_COPIED,
	PIN_NOT_COPIED,
};

/* LOG_NATIVE: a function known by an address inside it, as the module's ELF file counts them. */
enum {
	NATIVE_ID,
	NATIVE_MODULE,
	NATIVE_ADDRESS,
	NATIVE_USE
};
enum native_use {
	NATIVE_AS_FUNCTION,
	NATIVE_AS_CALL,	   /* the id stands for the call that is made at the address */
	NATIVE_AS_INLINED, /* or for the call that the code there was inlined in place of */
};

/*
 * LOG_SITE: an id that entries carry in place of the function id CALLEE, when that function is
 * called from LINE of the function CALLER. In native code, CALLER is a LOG_NATIVE that stands for
 * the call. With OTHERWISE, that call counts only if it has a line, which unless CALLEE is native
 * must be of Cython source. If not, the line is that of the id OTHERWISE.
 */
enum {
	SITE_ID,
	SITE_CALLEE,
	SITE_CALLER,
	SITE_LINE,
	SITE_OTHERWISE
};

/*
 * LOG_FUNCTION: a function known by name. VARIANT tells apart namesakes on one line. With BARE, it
 * is shown without its module. A region has TICKS, before which it was not entered. AWAITS is an
 * enum awaits; the first release left it 0.
 * PUBLIC_NAME is empty unless it differs from the name (see name.h). If it is found late, the
 * record is repeated with it.
 *
 * The header has one for each stand-in, whose frames take the place of the calls that --keep-slow
 * drops. STANDS_FOR is the name of their function.
 */
enum {
	FUNCTION_ID,
	FUNCTION_KIND,
	FUNCTION_LINE,
	FUNCTION_VARIANT,
	FUNCTION_BARE,
	FUNCTION_TICKS,
	FUNCTION_AWAITS,
	FUNCTION_ADDITION /* 0, or the enum addition that it belongs to */
};
enum {
	FUNCTION_MODULE,
	FUNCTION_QUALNAME,
	FUNCTION_FILE,
	FUNCTION_FORMER_MODULE, /* see name.h; these two are empty if the name has not changed */
	FUNCTION_FORMER_QUALNAME,
	FUNCTION_STANDS_FOR,
	FUNCTION_PUBLIC_NAME
};

/* LOG_PARAMETERS: the names of a function's recorded arguments, each followed by a newline. */
enum {
	PARAMETERS_ID
};
enum {
	PARAMETERS_NAMES
};

/* LOG_THREAD_NAMES may hold a name that a thread was given later; see thread_name.h. */
enum {
	THREAD_NAMES_TEXT
};

/* LOG_EXIT: the process called exit() or _exit(), or ended an in-process recording and RUNS_ON. */
enum {
	EXIT_TICKS,
	EXIT_RUNS_ON
};

/*
 * LOG_PATCHES: how many functions of a module are patched so far, and more that are refused. Each
 * refusal is a reason, a tab, a name and a newline.
 */
enum {
	PATCHES_MODULE,
	PATCHES_APPLIED
};
enum {
	PATCHES_REFUSALS
};

/*
 * LOG_LABEL: names the function at an address if it has no symbol, or with FIRM always. With
 * KEEPS_SYMBOL too, the symbol becomes its former name, which patterns still match.
 */
enum {
	LABEL_MODULE,
	LABEL_ADDRESS,
	LABEL_FIRM,
	LABEL_KEEPS_SYMBOL
};
enum {
	LABEL_NAME
};

/* LOG_GAP: something that the trace lacks. */
enum {
	GAP_PID,
	GAP_ERRNO,
	GAP_REQUESTED,
	GAP_OF_SAMPLES /* only stack samples are missing */
};
enum {
	GAP_REASON
};

enum function_kind {
	FUNCTION_KIND_PYTHON,
	FUNCTION_KIND_BUILTIN,
	FUNCTION_KIND_NATIVE,
	FUNCTION_KIND_REGION,
	FUNCTION_KIND_GC,
	FUNCTION_KIND_AWAIT, /* only readers make these two */
	FUNCTION_KIND_SAMPLED,
	FUNCTION_KIND_R, /* BARE: MODULE is its package, which QUALNAME repeats */
};

/* Whether it is written in a language that an interpreter runs. */
static inline bool function_kind_is_interpreted(enum function_kind kind)
{
	return kind == FUNCTION_KIND_PYTHON || kind == FUNCTION_KIND_R;
}

enum awaits {
	AWAITS_NEVER,
	AWAITS_ONLY,	   /* a coroutine */
	AWAITS_AND_YIELDS, /* an asynchronous generator */
};

/* LOG_LINKS: the process's events have notes of this kind. */
enum {
	LINKS_KIND
};
enum links_kind {
	LINKS_HANDOFFS,	  /* NOTE_GIVE and NOTE_TAKE */
	LINKS_COROUTINES, /* NOTE_COROUTINE, after a resume */
	LINKS_KINDS
};

/* Records that the runtime keeps in memory. */
struct log_memo {
	size_t size;
	size_t used;
	uint64_t records[];
};

/* Bytes that may hold NULs. Those that log_decode() gives are terminated too. */
struct log_string {
	const char *text;
	size_t length;
};

struct log_record {
	enum log_type type;
	uint64_t numbers[LOG_MAX_NUMBERS];
	struct log_string strings[LOG_MAX_STRINGS];
};

static inline struct log_string log_text(const char *text)
{
	return (struct log_string){ text, text ? __builtin_strlen(text) : 0 };
}

/* The encoded size, a multiple of 8. */
size_t log_size(const struct log_record *record);

/* Fills zeroed, 8-aligned memory. The first word is stored last, so a reader sees all or none. */
void log_encode(const struct log_record *record, void *memory);

enum log_result {
	LOG_OK,
	LOG_DONE,
	LOG_DAMAGED,
};

/* Decodes the record at `*offset` of 8-aligned data, and moves past it. Strings point into data. */
enum log_result log_decode(const void *data, size_t size, size_t *offset,
			   struct log_record *record);
