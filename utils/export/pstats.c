/*
 * What cProfile saves: a marshalled dictionary from (file, line, name) to (calls that are not
 * recursive, calls, self seconds, total seconds, callers).
 */
#include <endian.h>

#include "utils/analysis/edges.h"
#include "utils/analysis/labels.h"
#include "utils/export/export.h"

/* Type codes that every release of Python reads. */
#define MARSHAL_DICTIONARY "{"
#define MARSHAL_END "0"
#define MARSHAL_TUPLE '('
#define MARSHAL_TEXT 'u'
#define MARSHAL_INT 'i'
#define MARSHAL_LONG 'l'
#define MARSHAL_FLOAT 'g'

#define LONG_DIGIT_BITS 15

static void put_coded(struct output *out, char code, uint64_t value, size_t size)
{
	uint64_t bytes = htole64(value);

	*output_claim(out, 1) = code;
	output_bytes(out, (char *)&bytes, size);
}

static void put_integer(struct output *out, uint64_t value)
{
	if (value <= INT32_MAX) {
		put_coded(out, MARSHAL_INT, value, 4);
		return;
	}

	uint32_t bits = 64 - (uint32_t)__builtin_clzll(value);

	put_coded(out, MARSHAL_LONG, (bits + LONG_DIGIT_BITS - 1) / LONG_DIGIT_BITS, 4);
	for (; value; value >>= LONG_DIGIT_BITS) {
		uint16_t digit = htole16(value % (1u << LONG_DIGIT_BITS));

		output_bytes(out, (char *)&digit, sizeof(digit));
	}
}

static void put_seconds(struct output *out, uint64_t nanoseconds)
{
	double seconds = (double)nanoseconds / 1e9;
	uint64_t bits;

	memcpy(&bits, &seconds, sizeof(bits));
	put_coded(out, MARSHAL_FLOAT, bits, sizeof(bits));
}

static void put_text(struct output *out, const char *text)
{
	put_coded(out, MARSHAL_TEXT, strlen(text), 4);
	output_string(out, text);
}

static void put_key(struct output *out, const struct function *function, const char *label)
{
	AUTO_FREE char *file = text_escape(*function->file ? function->file : "~", TEXT_TERMINAL);

	put_coded(out, MARSHAL_TUPLE, 3, 4);
	put_text(out, file);
	put_integer(out, function->line);
	put_text(out, label);
}

/* A caller's tuple has no callers, and its counts the other way round. */
static void put_counts(struct output *out, const struct edge_counts *counts, bool is_of_caller)
{
	put_coded(out, MARSHAL_TUPLE, is_of_caller ? 4 : 5, 4);
	put_integer(out, is_of_caller ? counts->calls : counts->outermost_calls);
	put_integer(out, is_of_caller ? counts->outermost_calls : counts->calls);
	put_seconds(out, counts->self);
	put_seconds(out, counts->total);
}

/* The format has no comments, so a note is a function that was never called. */
static void put_note(struct output *out, const char *note)
{
	put_key(out, &(struct function){ .file = "" }, note);
	put_counts(out, &(struct edge_counts){ 0 }, false);
	output_string(out, MARSHAL_DICTIONARY MARSHAL_END);
}

static void write_pstats(struct export_job *job, struct tree *tree)
{
	struct output *out = job->out;
	const struct function *functions = job->trace->functions.items;
	char **labels = labels_new_marked(job->trace, LABEL_BARE);
	AUTO(edges_free) struct edges edges = { 0 };

	edges_collect(&edges, tree, job->trace, EDGES_BY_CALLEE);
	output_string(out, MARSHAL_DICTIONARY);
	for (size_t i = 0; i < job->notes.count; i++)
		put_note(out, job->notes.items[i]);
	array_for_each(edge, &edges.all) {
		if (edge == edges.all.items || edge[-1].callee != edge->callee) {
			put_key(out, &functions[edge->callee], labels[edge->callee]);
			put_counts(out, &edges.functions[edge->callee], false);
			output_string(out, MARSHAL_DICTIONARY);
		}
		if (edge->caller != EDGES_NO_CALLER) {
			put_key(out, &functions[edge->caller], labels[edge->caller]);
			put_counts(out, &edge->counts, true);
		}
		if (edge == array_last(&edges.all) || edge[1].callee != edge->callee)
			output_string(out, MARSHAL_END);
		export_count(job, edge->counts.time);
	}
	output_string(out, MARSHAL_END);
	labels_free(labels);
}

const struct export_format pstats_format = {
	.shape = EXPORT_GRAPH,
	.is_binary = true,
	.file_names = "*.pstats|*.prof",
	.write_tree = write_pstats,
};
