#include "cmds/grouping.h"

#include <inttypes.h>

#include "cmds/command.h"

#define MAX_LISTED_NAMES 12

void grouping_tell_of_absence(const struct argument_findings *findings, const char *name)
{
	if (!findings->names.count) {
		command_say("no call that is shown has recorded arguments; record with -A and the "
			    "function that takes '%s', as in -A '*.execute' --value-size 4000",
			    name);
		return;
	}
	command_say("no call that is shown has an argument '%s'; record with -A and the function "
		    "that takes it, or choose one of these:",
		    name);
	for (size_t i = 0; i < findings->names.count && i < MAX_LISTED_NAMES; i++) {
		const struct argument_name *known = &findings->names.items[i];

		command_say("  argument:%s, in %" PRIu64 " call%s, such as of %s", known->name,
			    known->calls, known->calls == 1 ? "" : "s", known->function->name);
	}
	if (findings->names.count > MAX_LISTED_NAMES)
		command_say("  and %zu rarer ones, which xtrace replay shows",
			    findings->names.count - MAX_LISTED_NAMES);
}

void grouping_tell_of_rows(const struct argument_findings *findings)
{
	if (findings->cut)
		command_say("%zu of the values %s cut, and a cut one may stand for several; record "
			    "with a larger --value-size",
			    findings->cut, findings->cut == 1 ? "was" : "were");
	if (findings->passed_on)
		command_say(
			"a call that passes its value on to another function counts once with it; "
			"%" PRIu64 " did",
			findings->passed_on);
	if (findings->suspended)
		command_say("%" PRIu64
			    " of the calls were suspended, and only their first steps are "
			    "timed; --awaits times a coroutine's whole call",
			    findings->suspended);
	if (findings->others)
		command_say("there are too many values for a row each; " ARGUMENTS_OTHERS
			    " has %" PRIu64 " calls with the rarer and quicker ones",
			    findings->others);
}

void grouping_tell_of_imports(const struct import_findings *findings, bool is_empty)
{
	if (is_empty)
		command_say("no import was recorded that passes the filters; record --startup adds "
			    "those of the interpreter's start-up");
	if (findings->unnamed)
		command_say(
			"the trace does not name the modules of %" PRIu64 " import%s that ran no "
			"Python body, such as an extension's; " IMPORTS_UNNAMED " has the time, "
			"and a new recording without --types-only has the names",
			findings->unnamed, findings->unnamed == 1 ? "" : "s");
	if (findings->has_python_2)
		command_say(
			"of Python 2's imports, only the bodies of Python modules are seen: not "
			"extensions, nor the time to find and compile a module");
}
