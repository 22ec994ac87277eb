#include "libmcount/entry/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "libmcount/core/pause.h"
#include "libmcount/core/run_folder.h"
#include "libmcount/entry/sandbox.h"
#include "libmcount/os/broker.h"
#include "utils/format/layout.h"
#include "utils/format/prefix.h"

#define PRELOAD ENVIRONMENT_PRELOAD
#define RUN LAYOUT_ENVIRONMENT "="
#define STATE LAYOUT_STATE "="
#define KEY LAYOUT_KEY "="
#define FILTERS LAYOUT_FILTERS "="

/* The loader matches libraries by path, so the ".." keeps ours unlike any that a program loads. */
#define LOAN "/proc/self/fd/../fd/"

/* A limit, because the text is built on the stack, and the calling thread's stack may be small. */
#define MAX_FILTERS_TEXT 40000

static bool is_withdrawn;

const char *environment_find(char *const environment[], const char *prefix)
{
	const char *value = NULL;

	for (size_t i = 0; environment && environment[i]; i++)
		if (text_starts_with(environment[i], prefix))
			value = environment[i] + strlen(prefix);
	return value;
}

const char *environment_state(void)
{
	static const char *const states[] = { "", LAYOUT_STARTED, LAYOUT_STOPPED };

	return states[pause_chosen()];
}

static const char *installed_library(void)
{
	return control_string(recording.control, CONTROL_RUNTIME, NULL);
}

/* access() ignores the capabilities that exec drops, so its answer holds for the new program. */
static bool can_load(const char *library)
{
	long result = sys(faccessat, AT_FDCWD, library, R_OK);

	/* A filter may forbid faccessat, but must allow openat for programs to start. */
	if (result == -EPERM &&
	    (result = sys(openat, AT_FDCWD, library, O_RDONLY | O_CLOEXEC)) >= 0)
		sys(close, result);
	return result >= 0;
}

const char *environment_library(void)
{
	return can_load(installed_library()) ? installed_library() : NULL;
}

const char *environment_obstacle(void)
{
	if (sandbox_is_too_tight(filters_binding()) || filters_text_size() > MAX_FILTERS_TEXT)
		return "runs under a seccomp filter that leaves no room for xtrace";
	if (!run_folder_can_be_joined())
		return "can reach neither the data directory nor the recorder";
	return NULL;
}

/* Removes an item, in place, from a list that is separated by colons or spaces. */
static void remove_item(char *list, const char *item)
{
	char *found = strstr(list, item);

	if (found) {
		const char *rest = found + strlen(item);

		rest += strspn(rest, ": ");
		memmove(found, rest, strlen(rest) + 1);
	}
}

static bool has_value(char *const environment[], const char *prefix, const char *value)
{
	const char *found = environment_find(environment, prefix);

	return strcmp(found ? found : "", value) == 0;
}

/* An empty run folder is not ours: the program set it, to keep its descendants untraced. */
static bool is_ours(const char *entry)
{
	return text_starts_with(entry, PRELOAD) ||
	       (text_starts_with(entry, RUN) && entry[strlen(RUN)]) ||
	       text_starts_with(entry, STATE) || text_starts_with(entry, KEY) ||
	       text_starts_with(entry, FILTERS);
}

static bool is_ready(char *const environment[], const char *preload, const char *library)
{
	if (!library)
		return !strstr(preload, installed_library());
	return strstr(preload, library) && has_value(environment, RUN, recording.folder) &&
	       has_value(environment, STATE, environment_state()) &&
	       has_value(environment, KEY, broker_key()) && !filters_binding();
}

int environment_pass(char *const environment[], const char *library,
		     int (*start)(const void *context, char *const changed[]), const void *context)
{
	const char *others = environment_find(environment, PRELOAD);
	size_t count = 0, kept = 0;

	others = others ? others : "";
	if (is_ready(environment, others, library))
		return start(context, environment);
	while (environment && environment[count])
		count++;

	char preload[sizeof(PRELOAD ":") + (library ? strlen(library) : 0) + strlen(others)];
	char run[sizeof(RUN) + strlen(recording.folder)];
	char state[sizeof(STATE LAYOUT_STARTED LAYOUT_STOPPED)];
	char key[sizeof(KEY) + sizeof(struct broker_key)];
	char filters[sizeof(FILTERS) + (library ? filters_text_size() : 0)];
	char *const added[] = { preload, run, state, key, filters };
	char *entries[count + COUNT_OF(added) + 1];
	char *list = stpcpy(preload, PRELOAD);
	char *rest = library ? stpcpy(stpcpy(list, library), ":") : list;

	stpcpy(rest, others);
	remove_item(rest, installed_library());
	if (library) {
		rest[-1] = *rest ? ':' : '\0';
		stpcpy(stpcpy(run, RUN), recording.folder);
		stpcpy(stpcpy(state, STATE), environment_state());
		stpcpy(stpcpy(key, KEY), broker_key());
		filters_put_text(stpcpy(filters, FILTERS), sizeof(filters) - strlen(FILTERS));
	}
	for (size_t i = 0; i < count; i++)
		if (!is_ours(environment[i]))
			entries[kept++] = environment[i];
	for (size_t i = 0; i < (library ? COUNT_OF(added) : 1); i++)
		if (strchr(added[i], '=')[1])
			entries[kept++] = added[i];
	entries[kept] = NULL;
	return start(context, entries);
}

long environment_borrow_library(char path[ENVIRONMENT_LOAN_SIZE])
{
	long fd = broker_get_file((struct broker_request){ .service = BROKER_RUNTIME });

	if (fd < 0)
		return fd;
	*sys_put_number(stpcpy(path, LOAN), (uint32_t)fd) = '\0';
	if (can_load(path) && sys(fcntl, fd, F_SETFD, 0) == 0)
		return fd;
	sys(close, fd);
	return -1;
}

void environment_return_library(void)
{
	char *list = (char *)environment_find(environ, PRELOAD);

	if (!list || !text_starts_with(list, LOAN))
		return;

	char path[ENVIRONMENT_LOAN_SIZE];
	uint32_t fd = 0;

	for (const char *at = list + strlen(LOAN); *at >= '0' && *at <= '9'; at++)
		fd = fd * 10 + (uint32_t)(*at - '0');
	*sys_put_number(stpcpy(path, LOAN), fd) = '\0';
	remove_item(list, path);
	is_withdrawn = true;
	sys(close, fd);
}

void environment_withdraw(void)
{
	char *list = (char *)environment_find(environ, PRELOAD);

	if (list && strstr(list, installed_library())) {
		remove_item(list, installed_library());
		is_withdrawn = true;
	}
}

bool environment_is_withdrawn(void)
{
	return is_withdrawn;
}
