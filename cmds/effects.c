#include "cmds/effects.h"

#include <fcntl.h>

#include "cmds/command.h"
#include "cmds/selections.h"
#include "utils/base/file.h"
#include "utils/base/nearest.h"
#include "utils/format/scope.h"
#include "utils/symbols/binary.h"
#include "utils/symbols/demangle.h"

/* Where the helper failed, the trace has a gap instead. */
static bool lacks(unsigned effect, enum effect wanted)
{
	return (effect & EFFECT_SEARCHED) && !(effect & wanted);
}

static void warn_of_asking(const char *option, const char *spec, const char *library,
			   unsigned effect, const char *unmatched)
{
	if (!(effect & EFFECT_LOADED) && library)
		command_say("%s '%s' matched no library or program that a traced process loaded%s",
			    option, spec,
			    strpbrk(library, "*?[/")
				    ? ""
				    : "; a glob, as in '*NAME*', can match a part of "
				      "a file's name");
	else if (lacks(effect, EFFECT_MATCHED))
		command_say("%s '%s' %s", option, spec, unmatched);
	else if (lacks(effect, EFFECT_TAKEN))
		command_say("%s '%s' matched only functions that cannot be patched; xtrace info "
			    "says why",
			    option, spec);
}

static void offer_symbols(struct nearest *nearest, const char *path)
{
	struct binary *binary = binary_open(file_open(path, O_RDONLY), path);
	size_t count;

	if (!binary)
		return;

	const struct binary_function *functions = binary_functions(binary, &count);

	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *name = demangle_name(functions[i].symbol);

		nearest_offer(nearest, name, false);
	}
	binary_close(binary);
}

static bool is_executable(const struct trace *trace, const char *path)
{
	array_for_each(process, &trace->processes)
		if (path_is_same(process->executable, path))
			return true;
	return false;
}

/* The nearest names in the binaries that a PATTERN[@LIB] is about. */
static struct nearest_hint suggest_symbol(const struct record_options *options, const char *spec,
					  const char *otherwise)
{
	AUTO_FREE char *pattern = selections_pattern_of(spec);
	struct nearest nearest = nearest_new(pattern, options->regex);
	struct error error;
	AUTO(trace_close_at) struct trace *trace = trace_open(options->directory, &error);

	for (size_t i = 0; trace && i < trace->patchings.count; i++) {
		const char *path = trace->patchings.items[i].path;

		if (patch_spec_applies(spec, &(struct patch_subject){
						     .path = path,
						     .is_executable = is_executable(trace, path) }))
			offer_symbols(&nearest, path);
	}
	return nearest_hint(&nearest, otherwise);
}

static void warn_of_patch(const struct record_options *options, const char *spec, unsigned effect)
{
	const char *library = patch_spec_library(spec);
	const char *advice = *library ? "; is it stripped?" : "; for a library's, give PATTERN@LIB";
	AUTO_FREE char *unmatched = memory_format(
		"matched no function of %s%s", *library ? "that binary" : "the executable",
		lacks(effect, EFFECT_MATCHED) ? suggest_symbol(options, spec, advice).text : "");

	warn_of_asking("-P", spec, *library ? library + 1 : NULL, effect, unmatched);
}

static void warn_of_libcall(const struct record_options *options UNUSED, const char *library,
			    unsigned effect)
{
	warn_of_asking("--libcall", library, library, effect,
		       "matched a binary that exports no function");
}

static void warn_of_unpatch(const struct record_options *options UNUSED, const char *spec,
			    unsigned effect)
{
	if (!(effect & EFFECT_TAKEN))
		command_say("-U '%s' matched no function that -P, --libcall or --interpreter would "
			    "patch; -N leaves out others",
			    spec);
}

static void warn_of_each(const struct record_options *options, const string_array *specs,
			 const _Atomic uint8_t *effects,
			 void (*warn)(const struct record_options *, const char *spec,
				      unsigned effect))
{
	for (size_t i = 0; i < specs->count && i < EFFECTS_PER_KIND; i++)
		warn(options, specs->items[i], effects[i]);
}

static void warn_of_value_size(const struct record_options *options)
{
	if (!options->value_size || options->logs)
		return;
	if (!options->with_arguments.count && !options->with_results.count)
		command_say(
			"--value-size had no effect: it needs -A, -R or --logs, such as -A '*'");
	else if (options->types_only)
		command_say("--value-size had no effect: --types-only keeps no text");
}

void effects_warn(const struct record_options *options, const struct effects *effects)
{
	warn_of_value_size(options);
	if (options->interpreter && !effects->of[EFFECTS_OF_INTERPRETER][0])
		command_say("--interpreter had no effect: no traced process loaded CPython");
	warn_of_each(options, &options->patch, effects->of[EFFECTS_OF_PATCH], warn_of_patch);
	warn_of_each(options, &options->libcalls, effects->of[EFFECTS_OF_LIBCALL], warn_of_libcall);
	warn_of_each(options, &options->unpatch, effects->of[EFFECTS_OF_UNPATCH], warn_of_unpatch);
}
