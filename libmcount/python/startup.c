#include "libmcount/python/startup.h"

#include <string.h>

#include "libmcount/core/feature.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/python/code.h"
#include "utils/format/name.h"

enum role {
	ROLE_PROGRAM,
	ROLE_MACHINERY, /* it may be importing the program */
	ROLE_STARTUP,	/* start-up, along with all that it calls */
};

static char *starting_thread;
static unsigned long startup_depth;   /* the frames open at or inside a ROLE_STARTUP one */
static unsigned long machinery_depth; /* the ROLE_MACHINERY frames that are open around those */

void startup_begin(void)
{
	starting_thread = arch_thread_pointer();
	startup_depth = machinery_depth = 0;
	python.starting = true;
}

static bool is_startup_module(const char *module)
{
	static const char *const packages[] = {
		"site",	    "encodings",    "codecs",	 "io",		"abc",	     "os",
		"warnings", "_py_warnings", "linecache", "rlcompleter", "importlib", "_bootlocale",
	};
	size_t length = strcspn(module, ".");

	for (size_t i = 0; i < COUNT_OF(packages); i++)
		if (strlen(packages[i]) == length && strncmp(packages[i], module, length) == 0)
			return true;
	return false;
}

static enum role role_of(PyObject *code, PyObject *globals)
{
	if (!python.is_initialized())
		return ROLE_STARTUP;

	AUTO_FREE char *module = code_module(code, globals);
	bool is_function = code_flags(code) & CODE_IS_OPTIMIZED;
	bool is_finder = machinery_depth && is_function; /* such as one from a .pth file */

	if (module && name_is_import(module))
		return ROLE_MACHINERY;
	if (is_finder || (module && (is_startup_module(module) ||
				     (strcmp(module, "runpy") == 0 && !is_function))))
		return ROLE_STARTUP;
	return ROLE_PROGRAM;
}

void startup_log(void)
{
	struct log_record record = { .type = LOG_PYTHON };
	AUTO_FREE char *prefix = python_text(python.sys_get("prefix"));
	AUTO_FREE char *base_prefix = python_text(python.sys_get("base_prefix"));

	record.numbers[PYTHON_USED_HOOK] = python.hook;
	record.strings[PYTHON_VERSION] = log_text(python.version);
	record.strings[PYTHON_PREFIX] = log_text(prefix);
	record.strings[PYTHON_BASE_PREFIX] = log_text(base_prefix);
	process_log(&record);
}

void startup_finish(void)
{
	startup_log();
	FEATURES_TELL(program_begins);
}

bool startup_hides_entry(PyObject *code, PyObject *globals)
{
	if (arch_thread_pointer() != starting_thread)
		return false;

	enum role role = startup_depth ? ROLE_STARTUP : role_of(code, globals);

	if (role == ROLE_PROGRAM) {
		python.starting = false;
		FEATURES_TELL(startup_ends);
		objects_run(startup_finish);
		return false;
	}
	startup_depth += role == ROLE_STARTUP;
	machinery_depth += role == ROLE_MACHINERY;

	/* The functions that this code defines get their qualified names from it. */
	if (!python.layout.code_qualname)
		code_handle(code, globals);
	return !recording.control->startup;
}

bool startup_may_hide(void)
{
	return arch_thread_pointer() == starting_thread && !recording.control->startup;
}

bool startup_hides_exit(void)
{
	if (arch_thread_pointer() != starting_thread)
		return false;
	if (startup_depth)
		startup_depth--;
	else if (machinery_depth)
		machinery_depth--;
	return !recording.control->startup;
}
