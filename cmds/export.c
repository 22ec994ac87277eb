#include <unistd.h>

#include "cmds/weights.h"
#include "utils/base/file.h"
#include "utils/base/outfile.h"
#include "utils/export/export.h"
#include "utils/format/layout.h"

struct export_settings {
	struct settings common;
	int format_index; /* in export_format_names */
	bool no_waits;

	const struct export_format *format;
};

static const struct option_row options[] = {
	{ 'o', "output", "FILE", OPTION_STRING, SETTING(output),
	  "where it goes; .gz compresses (default: standard output)", NULL },
	{ 0, "format", "FORMAT", OPTION_CHOICE, offsetof(struct export_settings, format_index),
	  "what to write", export_format_names },
	{ 0, "no-waits", NULL, OPTION_FLAG, offsetof(struct export_settings, no_waits),
	  "leave out the waits of a trace that has them", NULL },
	{ 0 },
};

static bool write_to(struct output *out, struct trace *trace,
		     const struct export_settings *settings, struct error *error)
{
	struct export_job job = {
		.out = out,
		.trace = trace,
		.filter = &settings->common.filter,
		.folding = settings->common.graph,
		.no_waits = settings->no_waits,
		.warn = command_say,
	};

	if (settings->format->is_binary && isatty(out->fd))
		return error_set(error, "this format is not for a terminal; name a file with -o");

	bool written = export_write(&job, settings->format);

	output_end_gzip(out);
	*error = job.error;
	return written;
}

static bool is_of_recording(const char *path, const struct recording *recording)
{
	AUTO_FREE char *file = realpath(path, NULL);
	AUTO_FREE char *folder = realpath(recording->directory, NULL);

	if (!file || !folder || !path_is_inside(file, folder))
		return false;

	const char *rest = file + strlen(folder) + 1;

	return strcmp(rest, LAYOUT_HEADER) == 0 || strcmp(rest, LAYOUT_EVENTS) == 0 ||
	       strcmp(rest, LAYOUT_STACK_SAMPLES) == 0 ||
	       path_is_inside(rest, path_base(recording->run_folder));
}

static bool is_of_trace(const char *path, const struct trace *trace)
{
	array_for_each(recording, &trace->recordings)
		if (is_of_recording(path, *recording))
			return true;
	return false;
}

static bool write_file(const char *path, struct trace *trace,
		       const struct export_settings *settings, struct error *error)
{
	if (is_of_trace(path, trace))
		return error_set(error, "%s is part of the trace; choose another name", path);

	struct outfile *file = outfile_open(path, error);

	if (!file)
		return false;
	if (write_to(&file->out, trace, settings, error))
		return outfile_close(file, error);
	outfile_discard(file);
	return false;
}

static void print(struct output *out, struct trace *trace, struct settings *common)
{
	const struct export_settings *settings = (const struct export_settings *)common;
	bool is_weighted = common->graph.weight != WEIGHT_TIME;
	struct error error;

	if ((is_weighted || settings->format->has_sizes) &&
	    !weights_load(common, trace, is_weighted))
		return;
	common->has_failed = common->output && strcmp(common->output, "-") != 0
				     ? !write_file(common->output, trace, settings, &error)
				     : !write_to(out, trace, settings, &error);
	if (common->has_failed)
		command_say("%s", error.text);
	else
		weights_tell_of_cautions(trace);
}

static bool has_every_call(const struct export_format *format)
{
	return format->shape == EXPORT_TIMELINE || format->shape == EXPORT_TABLE;
}

static const char *find_problem(const struct export_settings *settings)
{
	const struct graph_options *graph = &settings->common.graph;

	if (!settings->format)
		return "choose a format with --format, or with a name such as -o trace.pftrace";
	if (graph->fold_recursion && settings->format->shape != EXPORT_TREE)
		return "--fold-recursion is for the formats pprof, folded and flamegraph";
	if (graph->weight != WEIGHT_TIME && settings->format->shape != EXPORT_TREE)
		return "--weight and --at-peak are for the formats pprof, folded and flamegraph";
	if (graph->fold_interpreter && has_every_call(settings->format))
		return "--fold-interpreter is not for timelines or tables, in which -H hides "
		       "functions";
	return NULL;
}

static int run(struct settings *common)
{
	struct export_settings *settings = (struct export_settings *)common;

	settings->format =
		export_find_format(settings->format_index, common->output ? common->output : "");
	common->terminal.no_pager = true;
	if (!weights_choose(&export_command, common))
		return STATUS_USAGE;
	if (find_problem(settings))
		return command_fail("%s; see xtrace export --help", find_problem(settings));
	common->is_bare = true;
	if (common->graph.weight != WEIGHT_TIME && !settings->format->has_sizes)
		common->ignores_times = "the tree is in bytes";
	common->shows_samples = !has_every_call(settings->format) && !common->ignores_times;
	if (common->times == TIMES_NET && settings->format->shape == EXPORT_TIMELINE)
		common->ignores_times = "a timeline keeps the real timestamps";
	return command_read(common, print);
}

const struct subcommand export_command = {
	.name = "export",
	.summary = "write the trace for Perfetto, pprof and other viewers",
	.usage = "xtrace export [OPTIONS] --format FORMAT -o FILE",
	.examples = "  xtrace export --format perfetto -o trace.pftrace.gz -t 10us\n"
		    "  xtrace export -o flame.svg --fold-recursion\n"
		    "  xtrace export --format dot --own-code | dot -Tsvg > calls.svg\n",
	.tables = (const struct option_row *const[]){ directory_options, options, weight_options,
						      folding_options, filter_options,
						      reading_filter_options, times_options,
						      sample_options, NULL },
	.settings_size = sizeof(struct export_settings),
	.run = run,
};
