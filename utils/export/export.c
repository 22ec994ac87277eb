#include "utils/export/export.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "utils/analysis/heap_notes.h"
#include "utils/analysis/reshape.h"
#include "utils/analysis/sampled.h"
#include "utils/base/file.h"
#include "utils/base/units.h"
#include "utils/trace/lanes.h"
#include "utils/trace/thread_names.h"

#define MAX_PATH_LEVELS 2000u
#define OTHER_COLOUR 0xa8a8a8

const char *const export_format_names[] = {
	"auto",	     "perfetto", "chrome", "speedscope", "firefox", "pprof", "pstats",
	"callgrind", "folded",	 "dot",	   "flamegraph", "sqlite",  NULL,
};

static const struct export_format *const formats[COUNT_OF(export_format_names) - 2] = {
	&perfetto_format, &chrome_format,     &speedscope_format, &firefox_format,
	&pprof_format,	  &pstats_format,     &callgrind_format,  &folded_format,
	&dot_format,	  &flamegraph_format, &sqlite_format,
};

const struct export_format *export_find_format(int index, const char *path)
{
	if (index)
		return formats[index - 1];
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		AUTO_FREE char *pattern = memory_format("@(%s)?(.gz)", formats[i]->file_names);

		if (fnmatch(pattern, path_base(path), FNM_EXTMATCH) == 0)
			return formats[i];
	}
	return NULL;
}

static uint64_t count_items(const struct export_job *job)
{
	uint64_t count = 0;

	for (size_t i = 0; i < EXPORT_DECADES; i++)
		count += job->items[i];
	return count;
}

/* Tells of the lowest -t, among powers of ten, that leaves no more than this share of the items. */
static void suggest_threshold(const struct export_job *job, const struct export_format *format,
			      const char *size, double share)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	uint64_t left = count_items(job), most = (uint64_t)(share * (double)left);
	size_t decade = 0;

	for (; left > most && decade + 1 < 3 * COUNT_OF(units); decade++)
		left -= job->items[decade];
	if (left && left <= most && job->weight == WEIGHT_TIME)
		job->warn("%s is more than %s is likely to open; leave out short calls with "
			  "-t 1%.*s%s, or choose a part with -F or -r",
			  size, format->viewer, (int)(decade % 3), "00", units[decade / 3]);
	else
		job->warn("%s is more than %s is likely to open; choose a part with -F, -D or -r",
			  size, format->viewer);
}

static void check_size(const struct export_job *job, const struct export_format *format)
{
	uint64_t bytes = job->out->flushed + job->out->used, items = count_items(job);
	char size[64];

	if (!items)
		job->warn("the export has no %s", job->weight == WEIGHT_TIME ? "calls" : "bytes");
	if (format->most_bytes && bytes > format->most_bytes) {
		snprintf(size, sizeof(size), "%s%s", units_size(bytes).text,
			 job->out->gzip ? " before compression" : "");
		suggest_threshold(job, format, size, (double)format->most_bytes / (double)bytes);
	} else if (format->most_items && items > format->most_items) {
		snprintf(size, sizeof(size), "an export of %" PRIu64 " %s", items,
			 format->shape == EXPORT_GRAPH ? "edges" : "frames");
		suggest_threshold(job, format, size, (double)format->most_items / (double)items);
	}
	if (format->most_levels && job->depth > format->most_levels)
		job->warn("calls nest %u deep, which Perfetto may show wrongly; add -D %u",
			  job->depth, format->most_levels);
}

static void collect_tree(struct export_job *job, const struct export_format *format,
			 struct tree *tree)
{
	job->folding.is_by_site = format->has_sites;
	job->weight = format->has_sizes ? WEIGHT_TIME : job->folding.weight;

	struct graph_options options = job->folding;

	options.weight = job->weight;
	graph_collect(tree, job->trace, job->filter, &options);
	if (job->weight != WEIGHT_TIME) {
		job->notes = heap_notes(job->trace, job->weight);
		return;
	}

	const struct tree_node *root = &tree->nodes.items[TREE_ROOT];

	job->times = times_of(job->trace, job->filter->is_net, root->total, root->tracer);
	job->notes = times_notes(&job->times);
	if (job->trace->heap && format->has_sizes)
		heap_add_cautions(&job->notes, job->trace);
}

bool export_write(struct export_job *job, const struct export_format *format)
{
	AUTO(tree_free) struct tree tree = { 0 };

	if (format->shape == EXPORT_TIMELINE) {
		job->times = times_recorded(job->trace);
		job->notes = times_notes(&job->times);
		if (job->trace->heap && format->has_sizes)
			heap_add_cautions(&job->notes, job->trace);
		lanes_load(job->trace);
		thread_names_load(job->trace);
		format->write_timeline(job);
	} else if (format->shape == EXPORT_TABLE) {
		format->write_table(job);
	} else {
		collect_tree(job, format, &tree);
		format->write_tree(job, &tree);
	}
	if (!job->out->error && !*job->error.text)
		check_size(job, format);
	return !*job->error.text;
}

static bool is_too_deep(const struct tree *tree)
{
	tree_for_each(at, depth, tree)
		if (depth > MAX_PATH_LEVELS)
			return true;
	return false;
}

void export_limit_depth(struct export_job *job, struct tree *tree)
{
	if (!job->folding.fold_recursion && is_too_deep(tree)) {
		job->warn("calls nest more than %u deep, so recursion is folded", MAX_PATH_LEVELS);
		reshape_fold_recursion(tree, job->trace);
	}
	if (is_too_deep(tree)) {
		job->warn("calls below level %u count as the self time of that level",
			  MAX_PATH_LEVELS);
		reshape_cut(tree, MAX_PATH_LEVELS);
	}
}

struct units_text export_time(struct export_job *job, uint64_t time, uint64_t tracer)
{
	if (job->weight != WEIGHT_TIME)
		return heap_size(job->trace->heap, job->weight, time, tracer);

	bool is_rough = times_is_rough(&job->times, time, tracer);
	struct units_text result;

	job->has_rough |= is_rough;
	stpcpy(stpcpy(result.text, is_rough ? UNITS_ROUGH : ""), units_time(time).text);
	return result;
}

const char *export_caption(const struct export_job *job, size_t line)
{
	if (line < job->notes.count)
		return job->notes.items[line];
	return line == job->notes.count && job->has_rough ? times_legend(&job->times) : NULL;
}

void export_put_calls(struct output *out, const struct function *function,
		      const struct counts *counts)
{
	uint64_t calls = counts->calls, resumes = counts->resumes;

	if (function_is_sampled(function))
		output_string(out, SAMPLED_MARK);
	else if (calls || !resumes)
		output_format(out, "%" PRIu64 " call%s", calls, calls == 1 ? "" : "s");
	if (resumes)
		output_format(out, "%s%" PRIu64 " resume%s", calls ? ", " : "", resumes,
			      resumes == 1 ? "" : "s");
}

void export_replacing(struct output *out, const char *text, const char *const *pairs)
{
	while (*text) {
		const char *const *pair = pairs;

		while (*pair && (**pair != *text || strncmp(text, *pair, strlen(*pair)) != 0))
			pair += 2;
		if (*pair)
			output_string(out, pair[1]);
		else
			*output_claim(out, 1) = *text;
		text += *pair ? strlen(*pair) : 1;
	}
}

static const uint32_t full_colours[] = {
	[FUNCTION_KIND_PYTHON] = 0x5b9ff0,  [FUNCTION_KIND_BUILTIN] = 0x35c2a0,
	[FUNCTION_KIND_NATIVE] = 0xf2a12c,  [FUNCTION_KIND_REGION] = 0xb58ae8,
	[FUNCTION_KIND_GC] = 0xee7272,	    [FUNCTION_KIND_AWAIT] = 0xa9b4c2,
	[FUNCTION_KIND_SAMPLED] = 0xe07fc0, [FUNCTION_KIND_R] = 0x4cc3d9,
};

uint32_t export_colour(enum function_kind kind, double shade)
{
	uint32_t full = kind < COUNT_OF(full_colours) ? full_colours[kind] : OTHER_COLOUR;
	uint32_t colour = 0;

	for (int shift = 0; shift < 24; shift += 8) {
		double darkness = 0xff - (full >> shift & 0xff);

		colour |= (uint32_t)(0xff - darkness * (0.2 + 0.8 * shade)) << shift;
	}
	return colour;
}
