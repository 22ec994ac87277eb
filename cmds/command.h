/* What the commands share: their description, their settings, and their way of speaking. */
#pragma once

#include "cmds/options.h"
#include "utils/analysis/graph.h"
#include "utils/record/options.h"
#include "utils/trace/filter.h"
#include "utils/trace/join.h"
#include "utils/view/replay.h"
#include "utils/view/terminal.h"

#define STATUS_USAGE 2 /* or a trace that cannot be read */

/* The choices of --times. */
enum times_choice {
	TIMES_NET,
	TIMES_RECORDED,
	TIMES_UNSAID
};

/*
 * Every option sets a field of this. A field of 0 is the default, but for `directory` and `times`.
 */
struct settings {
	const char *directory;
	bool has_directory;	    /* -d was given */
	struct trace_choice choice; /* its paths are those of -d, if there are several */
	const char *output;
	struct record_options record;
	struct filter filter;
	int match;  /* an index in the choices of --match */
	int format; /* enum view_format */
	int times;  /* enum times_choice */
	bool no_samples;
	bool at_peak;
	struct terminal_options terminal;
	struct replay_options replay;
	struct graph_options graph;
	struct {
		int key;		    /* enum stats_key */
		struct option_naming group; /* enum stats_group */
		uint64_t top;
	} report;

	/* A command sets these itself, for command_read(). */
	const char *needs_waits;   /* what it needs --waits for, or NULL if it can do without */
	bool prefers_net;	   /* people read its output, so it has net times by default */
	const char *ignores_times; /* why --times has no effect on it, or NULL */
	bool shows_samples;	   /* it has sampled frames by default */
	bool is_bare;		   /* its output has no place for a note that a person would read */
	bool is_brief;		   /* its output fits a screen, so the gaps get one line */
	bool has_failed;	   /* its `print` has told of a failure */
};

#define SETTING(field) offsetof(struct settings, field)

struct subcommand {
	const char *name;
	const char *summary;
	const char *usage;
	const char *examples;
	const struct option_row *const *tables;
	/* Of a struct of its own that starts with a struct settings, and starts zeroed; or 0. */
	size_t settings_size;
	bool runs_program;	  /* it takes a command, and its own failures have env's statuses */
	bool takes_one_directory; /* it cannot read several as one trace */
	bool takes_words;	  /* that are no options, among its options */
	size_t directory_word;	  /* given this many words or more, the last stands for -d; or 0 */
	int (*run)(struct settings *settings);
};

extern const struct subcommand record_command, live_command, replay_command, report_command,
	summary_command, info_command, ctl_command, usage_command, diff_command, check_command,
	graph_command, export_command, view_command, tui_command, completion_command, waits_command,
	annotate_command, slowest_command, whatif_command, stacks_command, top_command,
	merge_command, sql_command;

/* All of them, ending with NULL. */
extern const struct subcommand *const subcommands[];

/* The tables that several commands have. */
extern const struct option_row directory_options[];
extern const struct option_row record_options[];
extern const struct option_row attach_options[];
extern const struct option_row filter_options[];	 /* for recording and reading */
extern const struct option_row reading_filter_options[]; /* for reading alone */
extern const struct option_row times_options[];
extern const struct option_row sample_options[];
extern const struct option_row terminal_options[];
extern const struct option_row text_or_json_options[];
extern const struct option_row source_options[];
extern const struct option_row replay_options[];
extern const struct option_row folding_options[];

#define CLOCK_OFFSET_OPTION                                                                        \
	{                                                                                          \
		0, "clock-offset", "HOST=TIME", OPTION_LIST, SETTING(choice.offsets),              \
			"by how much a host's clock was ahead, such as node2=-1.5ms", NULL         \
	}

extern const char *const match_choices[];
extern const char *const table_formats[];

/* For AUTO(), on a trace that may be NULL. */
static inline void trace_close_at(struct trace **trace)
{
	if (*trace)
		trace_close(*trace);
}

/* One line on stderr. It may quote the traced program. */
void command_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Says the same, and gives the status to return. */
#define command_fail(...) (command_say(__VA_ARGS__), STATUS_USAGE)

/* For a command that takes one function: true, with a message, if there are more words. */
bool command_refuses_more_functions(const string_array *words);

/* Makes a directory for a trace that is not to be kept. Malloc'd, or NULL. */
char *command_make_temporary(const char *command, struct error *error);

/* Opens what the options have chosen. */
struct trace *command_open(const struct settings *settings, struct error *error);

void command_warn_of_gaps(const struct trace *trace);

/* Opens the trace and stdout, calls `print`, and gives the warnings. Returns the status. */
int command_read(struct settings *settings,
		 void (*print)(struct output *, struct trace *, struct settings *));

/* Completes `settings->record`, and checks that its options go together. */
bool record_prepare(struct settings *settings, bool will_replay, struct error *error);

/* Returns 0 and the program's wait status, or the exit status for a failure that it has told of. */
int record_program(struct settings *settings, bool will_replay, int *wait_status);
