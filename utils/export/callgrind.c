/*
 * Callgrind's format, with self time and calls as its events.
 *
 * Its readers take a function's inclusive cost to be that of the calls to it. So a recursive call
 * has none, and the outermost frames are called by a function that stands for the whole trace.
 */
#include <inttypes.h>

#include "utils/analysis/edges.h"
#include "utils/analysis/labels.h"
#include "utils/export/export.h"

struct callgrind {
	struct output *out;
	const struct trace *trace;
	char **labels;
	const char *file;			 /* that the caller's lines are now in */
	struct intern functions, files, objects; /* those that have been given a number */
};

/* A name is spelt out once. With a number before it, it cannot be taken for one. */
static void put_name(struct output *out, const char *key, struct intern *names, const char *name)
{
	size_t known = names->keys.count;
	uint32_t number = intern_add(names, name, strlen(name));

	output_format(out, "%s=(%u)%s", key, number + 1, number == known ? " " : "");
	if (number == known)
		output_escaped(out, *name ? name : "???", TEXT_TERMINAL);
	output_string(out, "\n");
}

/* Returns its line. */
static uint32_t put_function(struct callgrind *callgrind, uint32_t index, bool is_callee)
{
	static const struct function whole = { .module = "", .file = "" };
	bool is_whole = index == EDGES_NO_CALLER;
	const struct function *function =
		is_whole ? &whole : &callgrind->trace->functions.items[index];

	/* A function with no line has its binary for a file, which must not be shown as source. */
	const char *object = function->line || !*function->file ? function->module : function->file;
	const char *file = function->line ? function->file : "";

	if (!is_callee) {
		output_string(callgrind->out, "\n");
		callgrind->file = file;
	}
	put_name(callgrind->out, is_callee ? "cob" : "ob", &callgrind->objects, object);

	/* callgrind_annotate takes its own directory off an "fl", but not off a "cfl". */
	if (!is_callee || strcmp(file, callgrind->file) != 0)
		put_name(callgrind->out, is_callee ? "cfl" : "fl", &callgrind->files, file);
	put_name(callgrind->out, is_callee ? "cfn" : "fn", &callgrind->functions,
		 is_whole ? "<all threads>" : callgrind->labels[index]);
	return function->line;
}

/* Returns the line of the call. It may be in another file than its function, such as a header. */
static uint32_t put_site(struct callgrind *callgrind, uint32_t site, const char *own_file,
			 uint32_t own_line)
{
	const char *file = site ? callgrind->trace->sites.items[site].file : own_file;

	if (strcmp(file, callgrind->file) != 0)
		put_name(callgrind->out, strcmp(file, own_file) != 0 ? "fi" : "fe",
			 &callgrind->files, file);
	callgrind->file = file;
	if (!site)
		return own_line;

	/* callgrind_annotate shows only the source near lines that have a cost of their own. */
	output_format(callgrind->out, "%u 0 0\n", callgrind->trace->sites.items[site].line);
	return callgrind->trace->sites.items[site].line;
}

/* `edge` is the first of the caller's, if it has any. Returns the one after its last. */
static size_t put_calls(struct callgrind *callgrind, const struct edges *edges, size_t edge,
			uint32_t caller, uint32_t own_line)
{
	const char *own_file = callgrind->file;

	for (; edge < edges->all.count && edges->all.items[edge].caller == caller; edge++) {
		const struct edge_counts *counts = &edges->all.items[edge].counts;
		uint32_t line =
			put_site(callgrind, edges->all.items[edge].site, own_file, own_line);
		uint32_t target = put_function(callgrind, edges->all.items[edge].callee, true);

		/* Self time follows "calls=0", as for a generator only resumed here. */
		output_format(callgrind->out, "calls=%" PRIu64 " %u\n%u %" PRIu64 " %" PRIu64 "\n",
			      counts->calls ? counts->calls : 1, target, line, counts->total,
			      counts->all_calls);
	}
	return edge;
}

static void put_header(const struct export_job *job, const struct tree *tree)
{
	struct output *out = job->out;
	uint64_t calls = 0;

	array_for_each(node, &tree->nodes)
		calls += node->calls;
	output_string(out, "# callgrind format\nversion: 1\ncreator: xtrace\ncmd: ");
	output_escaped(out, job->trace->command, TEXT_TERMINAL);
	for (size_t i = 0; i < job->notes.count; i++)
		output_format(out, "\ndesc: Note: %s", job->notes.items[i]);
	output_format(
		out,
		"\npositions: line\nevent: ns : Wall time in nanoseconds\nevent: Calls : Calls\n"
		"events: ns Calls\nsummary: %" PRIu64 " %" PRIu64 "\n",
		tree_self_time(tree), calls);
}

static void write_callgrind(struct export_job *job, struct tree *tree)
{
	struct callgrind callgrind = {
		.out = job->out,
		.trace = job->trace,
		.labels = labels_new_marked(job->trace, LABEL_SHORT),
	};
	AUTO(edges_free) struct edges edges = { 0 };
	size_t edge = 0;

	edges_collect(&edges, tree, job->trace, EDGES_BY_CALLER);
	put_header(job, tree);
	for (uint32_t i = 0; i < job->trace->functions.count; i++) {
		const struct edge_counts *counts = &edges.functions[i];

		if (!counts->is_seen)
			continue;

		uint32_t line = put_function(&callgrind, i, false);

		output_format(job->out, "%u %" PRIu64 " %" PRIu64 "\n", line, counts->self,
			      counts->calls);
		edge = put_calls(&callgrind, &edges, edge, i, line);
		export_count(job, counts->total);
	}
	put_function(&callgrind, EDGES_NO_CALLER, false);
	put_calls(&callgrind, &edges, edge, EDGES_NO_CALLER, 0);
	labels_free(callgrind.labels);
	intern_free(&callgrind.functions);
	intern_free(&callgrind.files);
	intern_free(&callgrind.objects);
}

const struct export_format callgrind_format = {
	.shape = EXPORT_GRAPH,
	.has_sites = true,
	.file_names = "callgrind.out*|*.callgrind",
	.write_tree = write_callgrind,
};
