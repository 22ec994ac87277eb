#include "cmds/effects.h"

#include "cmds/command.h"
#include "utils/format/scope.h"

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

static void warn_of_patch(const char *spec, unsigned effect)
{
	const char *library = patch_spec_library(spec);

	warn_of_asking("-P", spec, *library ? library + 1 : NULL, effect,
		       *library ? "matched no function of that binary; is it stripped?"
				: "matched no function of the executable; for a library's, "
				  "give PATTERN@LIB");
}

static void warn_of_libcall(const char *library, unsigned effect)
{
	warn_of_asking("--libcall", library, library, effect,
		       "matched a binary that exports no function");
}

static void warn_of_unpatch(const char *spec, unsigned effect)
{
	if (!(effect & EFFECT_TAKEN))
		command_say("-U '%s' matched no function that -P, --libcall or --interpreter would "
			    "patch; -N leaves out others",
			    spec);
}

static void warn_of_each(const string_array *specs, const _Atomic uint8_t *effects,
			 void (*warn)(const char *spec, unsigned effect))
{
	for (size_t i = 0; i < specs->count && i < EFFECTS_PER_KIND; i++)
		warn(specs->items[i], effects[i]);
}

void effects_warn(const struct record_options *options, const struct effects *effects)
{
	if (options->interpreter && !effects->of[EFFECTS_OF_INTERPRETER][0])
		command_say("--interpreter had no effect: no traced process loaded CPython");
	warn_of_each(&options->patch, effects->of[EFFECTS_OF_PATCH], warn_of_patch);
	warn_of_each(&options->libcalls, effects->of[EFFECTS_OF_LIBCALL], warn_of_libcall);
	warn_of_each(&options->unpatch, effects->of[EFFECTS_OF_UNPATCH], warn_of_unpatch);
}
