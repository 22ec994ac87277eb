/* Writing a trace in the format of another tool. */
#pragma once

#include "utils/analysis/graph.h"
#include "utils/analysis/times.h"
#include "utils/base/output.h"

#define EXPORT_DECADES 20

struct export_job {
	struct output *out;
	struct trace *trace;
	const struct filter *filter;
	struct graph_options folding;
	bool no_waits;
	void (*warn)(const char *format, ...);

	/* export_write() sets these, and each format has to carry the notes. */
	struct times times;
	struct times_notes notes;
	enum weight weight; /* of the tree: time, if the format `has_sizes` */

	/* The rest starts zeroed, and is for the formats. */
	struct error error; /* its text is empty unless something other than `out` failed */
	uint64_t items[EXPORT_DECADES]; /* what was written, by the digits of its nanoseconds, less
					   1 */
	bool has_rough;			/* export_time() has marked a figure */
	uint32_t depth;			/* the greatest number of levels in a timeline */
};

enum export_shape {
	EXPORT_TIMELINE, /* every call, streamed */
	EXPORT_TREE,	 /* a figure for each call path */
	EXPORT_GRAPH,	 /* a figure for each caller and callee */
	EXPORT_TABLE,	 /* a row for each call; it carries notes of its own */
};

struct export_format {
	enum export_shape shape;
	bool is_binary;
	bool has_sites;		/* its tree is by site */
	bool has_sizes;		/* it shows a trace's heap beside its times, if that is loaded */
	const char *file_names; /* an extended glob for its usual names, less any .gz */
	void (*write_timeline)(struct export_job *job);
	void (*write_table)(struct export_job *job);
	void (*write_tree)(struct export_job *job, struct tree *tree); /* for the other shapes */

	/* About how much its viewer can take, where 0 is no limit. */
	const char *viewer;
	uint64_t most_bytes;
	uint64_t most_items;
	uint32_t most_levels;
};

extern const struct export_format perfetto_format, chrome_format, speedscope_format, firefox_format,
	pprof_format, pstats_format, callgrind_format, folded_format, dot_format, flamegraph_format,
	sqlite_format;

/* "auto", and then those of the formats, ending with NULL. */
extern const char *const export_format_names[];

/* By an index in those names. For "auto", by the file's name, or NULL if that does not tell. */
const struct export_format *export_find_format(int index, const char *path);

/* Writes it, and warns if the viewer may not open it. False if `job->error` has been set. */
bool export_write(struct export_job *job, const struct export_format *format);

/* The rest is for the formats. */

static inline void export_count(struct export_job *job, uint64_t nanoseconds)
{
	size_t decade = 0;

	for (; nanoseconds >= 10; nanoseconds /= 10)
		decade++;
	job->items[decade]++;
}

/* For a format that spells out each path, and so would grow with the square of the depth. */
void export_limit_depth(struct export_job *job, struct tree *tree);

/* A figure of the tree for people to read, with a mark if it is rough. */
struct units_text export_time(struct export_job *job, uint64_t time, uint64_t tracer);

/* A line of a picture's caption: the notes, and then what that mark means. NULL after the last. */
const char *export_caption(const struct export_job *job, size_t line);

/* Such as "1 call, 20 resumes", or "sampled". */
void export_put_calls(struct output *out, const struct function *function,
		      const struct counts *counts);

/* Writes the text with each first of these pairs, which end with NULL, replaced by its second. */
void export_replacing(struct output *out, const char *text, const char *const *pairs);

/* As 0xRRGGBB, to lie under black text. The shade goes from 0, the palest, to 1. */
uint32_t export_colour(enum function_kind kind, double shade);
