#include "cmds/selections.h"

#include "cmds/command.h"
#include "utils/format/scope.h"
#include "utils/format/signature.h"
#include "utils/format/value.h"
#include "utils/trace/spellings.h"
#include "utils/trace/suggest.h"

char *selections_pattern_of(const char *spec)
{
	return memory_check(strndup(spec, (size_t)(patch_spec_library(spec) - spec)));
}

static bool check_patterns(const string_array *specs, const char *suffix, bool regex,
			   struct error *error)
{
	array_for_each(spec, specs) {
		AUTO_FREE const char *pattern = selections_pattern_of(*spec);

		if (!*pattern || strcmp(patch_spec_library(*spec), "@") == 0)
			return error_set(error, "'%s' is not PATTERN or PATTERN@%s", *spec, suffix);
		if (!filter_check(&(struct filter){ .only = { &pattern, 1, 1 }, .regex = regex },
				  error))
			return false;
	}
	return true;
}

static bool check_formats(const string_array *specs, bool is_result, struct error *error)
{
	array_for_each(spec, specs) {
		const char *formats = patch_spec_library(*spec);
		struct signature signature;
		const char *problem =
			*formats ? signature_parse(&signature, formats + 1, is_result) : NULL;

		if (problem)
			return error_set(error, "in '%s': %s", *spec, problem);
	}
	return true;
}

bool selections_check(const struct record_options *options, struct error *error)
{
	return check_patterns(&options->patch, "LIB", options->regex, error) &&
	       check_patterns(&options->unpatch, "LIB", options->regex, error) &&
	       check_patterns(&options->with_arguments, "FORMATS", options->regex, error) &&
	       check_patterns(&options->with_results, "FORMAT", options->regex, error) &&
	       check_formats(&options->with_arguments, false, error) &&
	       check_formats(&options->with_results, true, error) &&
	       filter_check(&(struct filter){ .only = options->with_backtraces,
					      .regex = options->regex },
			    error) &&
	       (options->value_size <= VALUE_LONGEST_TEXT ||
		error_set(error, "--value-size takes at most %u", VALUE_LONGEST_TEXT)) &&
	       filter_check(
		       &(struct filter){ .only = options->with_lines, .regex = options->regex },
		       error) &&
	       (!options->types_only || options->with_arguments.count ||
		options->with_results.count ||
		error_set(error, "--types-only needs -A or -R, such as -A '*'"));
}

/* Whether the pattern matches functions of R, and no others. */
static bool matches_only_r(const struct trace *trace, const char *text, bool regex)
{
	bool has_r = false, has_other = false;
	struct pattern pattern;

	if (!pattern_compile(&pattern, text, regex, SELECT_ARGUMENTS, NULL, 0))
		return false;
	array_for_each(function, &trace->functions)
		if (spellings_mark(&pattern, 1, function))
			*(function->kind == FUNCTION_KIND_R ? &has_r : &has_other) = true;
	pattern_free(&pattern);
	return has_r && !has_other;
}

static void warn(const struct trace *trace, const char *option, const string_array *specs,
		 bool regex)
{
	array_for_each(spec, specs) {
		AUTO_FREE char *pattern = selections_pattern_of(*spec);

		if (matches_only_r(trace, pattern, regex))
			command_say("%s '%s' matched only R functions, on which it has no effect",
				    option, pattern);
		if (suggest_has_match(trace, pattern, regex))
			continue;

		struct nearest_hint hint = suggest_function(trace, pattern, regex, "");

		command_say("%s '%s' matched no traced function%s%s trace a native one, add "
			    "--libcall with its library, such as --libcall libc, or -P '%s' "
			    "if it is the program's own",
			    option, pattern, hint.text, *hint.text ? " To" : "; to", pattern);
	}
}

static void warn_of_lines(const struct trace *trace, const char *text, bool regex)
{
	bool has_match = false, has_python = false;
	struct pattern pattern;

	if (!pattern_compile(&pattern, text, regex, SELECT_LINES, NULL, 0))
		return;
	array_for_each(function, &trace->functions) {
		bool matches = spellings_mark(&pattern, 1, function);

		has_match |= matches;
		has_python |= matches && function->kind == FUNCTION_KIND_PYTHON;
	}
	pattern_free(&pattern);
	if (!has_match)
		command_say("--lines '%s' matched no traced function%s", text,
			    suggest_function(trace, text, regex, "").text);
	else if (!has_python)
		command_say(
			"--lines '%s' matched no Python function, and only their lines can be "
			"timed; --call-sites gives the calls that each line of native code makes",
			text);
}

void selections_warn_of_unmatched(const struct record_options *options)
{
	struct error error;
	AUTO(trace_close_at)
	struct trace *trace = record_has_values(options) || options->with_lines.count
				      ? trace_open(options->directory, &error)
				      : NULL;

	if (!trace)
		return;
	warn(trace, "-A", &options->with_arguments, options->regex);
	warn(trace, "-R", &options->with_results, options->regex);
	warn(trace, "--backtrace", &options->with_backtraces, options->regex);
	array_for_each(pattern, &options->with_lines)
		warn_of_lines(trace, *pattern, options->regex);
}

void selections_warn_of_filters(const struct record_options *options)
{
	struct error error;
	AUTO(trace_close_at) struct trace *trace = trace_open(options->directory, &error);

	if (trace)
		filter_find_unused(
			&(struct filter){ .only = options->only, .regex = options->regex }, trace,
			command_say);
}
