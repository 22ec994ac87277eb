/*
 * pprof's protobuf: a sample for each call path, with its calls and its self time. With
 * --memory, more samples have the bytes. pprof adds up those of one path.
 */
#include "utils/analysis/labels.h"
#include "utils/export/export.h"
#include "utils/export/proto.h"

/* Field numbers, by message, from pprof's profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_TYPE = 14,

	TYPE_NAME = 1,
	TYPE_UNIT = 2,

	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,

	ENTRY_ID = 1, /* of a mapping, a location or a function; never 0 */

	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,

	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,

	/* Given a system name too, pprof would take "<module>" for C++ and cut it. */
	ENTRY_NAME = 2,
	ENTRY_FILE = 4,
	ENTRY_START_LINE = 5,
};

/* By enum weight. The second and third are Go's names, which other viewers know. */
static const char *const sample_types[WEIGHTS] = { "wall", "alloc_space", "inuse_space",
						   "peak_space" };

struct pprof {
	struct output *out;
	const struct trace *trace;
	char **labels;
	enum weight weights; /* how many of them a sample has */
	struct intern strings;
	struct intern functions,
		locations;	 /* those that are written; an id is 1 more than a number */
	byte_array outer, inner; /* messages in the making */
};

static void add_string(struct pprof *pprof, uint32_t field, const char *text)
{
	proto_number(&pprof->outer, field, intern_add(&pprof->strings, text, strlen(text)));
}

static void write_sample_type(struct pprof *pprof, const char *name, const char *unit)
{
	add_string(pprof, TYPE_NAME, name);
	add_string(pprof, TYPE_UNIT, unit);
	proto_write(pprof->out, PROFILE_SAMPLE_TYPE, &pprof->outer);
}

/* It says that everything has its name, or pprof would look for a binary. */
static void write_mapping(struct pprof *pprof)
{
	proto_number(&pprof->outer, ENTRY_ID, 1);
	proto_number(&pprof->outer, MAPPING_HAS_FUNCTIONS, true);
	proto_number(&pprof->outer, MAPPING_HAS_FILES, true);
	proto_number(&pprof->outer, MAPPING_HAS_LINES, true);
	proto_write(pprof->out, PROFILE_MAPPING, &pprof->outer);
}

/* To pprof a function has one file, so a call in another, such as a header, needs a namesake. */
static uint32_t find_function(struct pprof *pprof, uint32_t index, const char *file)
{
	const struct function *function = &pprof->trace->functions.items[index];
	const uintptr_t key[] = { index, (uintptr_t)file };
	size_t known = pprof->functions.keys.count;
	uint32_t id = 1 + intern_add(&pprof->functions, key, sizeof(key));

	if (id <= known)
		return id;
	proto_number(&pprof->outer, ENTRY_ID, id);
	add_string(pprof, ENTRY_NAME, pprof->labels[index]);
	add_string(pprof, ENTRY_FILE, file);
	proto_number(&pprof->outer, ENTRY_START_LINE, file == function->file ? function->line : 0);
	proto_write(pprof->out, PROFILE_FUNCTION, &pprof->outer);
	return id;
}

/* The site's line if that is in the function, and else the function's first. */
static uint32_t find_location(struct pprof *pprof, uint32_t index, uint32_t site)
{
	const struct trace *trace = pprof->trace;
	const uint32_t key[] = { index, trace_site_is_in(trace, site, index) ? site : 0 };
	size_t known = pprof->locations.keys.count;
	uint32_t id = 1 + intern_add(&pprof->locations, key, sizeof(key));

	if (id <= known)
		return id;

	const struct function *function = &trace->functions.items[index];
	uint32_t function_id = find_function(
		pprof, index, key[1] ? trace->sites.items[site].file : function->file);

	proto_number(&pprof->outer, ENTRY_ID, id);
	proto_number(&pprof->outer, LOCATION_MAPPING, 1);
	proto_number(&pprof->inner, LINE_FUNCTION, function_id);
	proto_number(&pprof->inner, LINE_NUMBER,
		     key[1] ? trace->sites.items[site].line : function->line);
	proto_nest(&pprof->outer, LOCATION_LINE, &pprof->inner);
	proto_write(pprof->out, PROFILE_LOCATION, &pprof->outer);
	return id;
}

/* `called_from` has, by node, the location in its parent. */
static void write_sample(struct pprof *pprof, const struct tree_node *nodes, uint32_t index,
			 const uint32_t *called_from, enum weight weight)
{
	const struct tree_node *node = &nodes[index];

	proto_varint(&pprof->inner, find_location(pprof, node->function, 0));
	for (uint32_t at = index; nodes[at].parent != TREE_ROOT; at = nodes[at].parent)
		proto_varint(&pprof->inner, called_from[at]);
	proto_nest(&pprof->outer, SAMPLE_LOCATIONS, &pprof->inner);
	proto_varint(&pprof->inner, weight == WEIGHT_TIME ? node->calls : 0);
	for (enum weight other = 0; other < pprof->weights; other++)
		proto_varint(&pprof->inner, other == weight ? node->self : 0);
	proto_nest(&pprof->outer, SAMPLE_VALUES, &pprof->inner);
	proto_write(pprof->out, PROFILE_SAMPLE, &pprof->outer);
}

static void write_samples(struct pprof *pprof, struct export_job *job, struct tree *tree,
			  enum weight weight)
{
	export_limit_depth(job, tree);

	const struct tree_node *nodes = tree->nodes.items;
	AUTO_FREE uint32_t *called_from = memory_zeroed(tree->nodes.count, sizeof(*called_from));

	for (uint32_t i = 1; i < tree->nodes.count && !job->out->error; i++) {
		const struct tree_node *node = &nodes[i];

		if (node->folded)
			continue;
		if (node->parent != TREE_ROOT)
			called_from[i] =
				find_location(pprof, nodes[node->parent].function, node->site);
		if (weight == WEIGHT_TIME || node->self)
			write_sample(pprof, nodes, i, called_from, weight);
		if (weight == WEIGHT_TIME)
			export_count(job, node->total);
	}
}

static void write_sizes(struct pprof *pprof, struct export_job *job)
{
	struct tree trees[WEIGHTS];

	graph_collect_bytes(trees, job->trace, job->filter, &job->folding);
	for (enum weight weight = WEIGHT_ALLOCATED; weight < WEIGHTS; weight++) {
		write_samples(pprof, job, &trees[weight], weight);
		tree_free(&trees[weight]);
	}
	add_string(pprof, PROFILE_DEFAULT_TYPE, sample_types[job->folding.weight]);
}

static void write_pprof(struct export_job *job, struct tree *tree)
{
	const struct trace *trace = job->trace;
	struct pprof pprof = { .out = job->out,
			       .trace = trace,
			       .labels = labels_new_marked(trace, LABEL_SHORT),
			       .weights = trace->heap ? WEIGHTS : 1 };

	output_begin_gzip(job->out);
	intern_string(&pprof.strings, "");
	write_sample_type(&pprof, "calls", "count");
	for (enum weight weight = 0; weight < pprof.weights; weight++)
		write_sample_type(&pprof, sample_types[weight], weight ? "bytes" : "nanoseconds");
	write_mapping(&pprof);
	write_samples(&pprof, job, tree, WEIGHT_TIME);
	if (trace->heap)
		write_sizes(&pprof, job); /* else the last type is the default */
	for (size_t i = 0; i < job->notes.count; i++)
		add_string(&pprof, PROFILE_COMMENT, job->notes.items[i]);
	array_for_each(string, &pprof.strings.keys)
		proto_text(&pprof.outer, PROFILE_STRING, string->bytes);
	proto_number(&pprof.outer, PROFILE_TIME, trace->realtime);
	output_bytes(job->out, (char *)pprof.outer.items, pprof.outer.count);
	intern_free(&pprof.strings);
	intern_free(&pprof.functions);
	intern_free(&pprof.locations);
	labels_free(pprof.labels);
	free(pprof.outer.items);
	free(pprof.inner.items);
}

const struct export_format pprof_format = {
	.shape = EXPORT_TREE,
	.is_binary = true,
	.has_sites = true,
	.has_sizes = true,
	.file_names = "*.pprof|*.pb",
	.write_tree = write_pprof,
	.viewer = "pprof",
	.most_bytes = 256000000,
};
