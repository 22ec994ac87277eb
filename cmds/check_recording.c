#include "cmds/check_recording.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

string_array check_given_words(const struct judging *judging,
			       const struct option_row *const *tables)
{
	const string_array *given = &judging->settings->common.record.as_given;
	string_array words = { 0 };

	for (size_t used = 0, start = 0; used < given->count; start = used) {
		const char *value;
		const struct option_row *row =
			options_next(check_command.tables, given, &used, &value);

		if (row && row->type != OPTION_FINAL && options_include(tables, row))
			array_append(&words, given->items + start, used - start);
	}
	return words;
}

/* Puts back what the recorder changes for itself, so that each run starts as the first did. */
static int record_quietly(struct settings *settings, int *wait_status)
{
	static const int changed[] = { SIGPIPE, SIGXFSZ };
	struct sigaction actions[COUNT_OF(changed)];
	struct rlimit limit;

	/* The program's output would spoil a document. */
	bool is_document = settings->format != VIEW_TEXT && !settings->output;
	int saved = is_document ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;

	if (saved >= 0)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	getrlimit(RLIMIT_NOFILE, &limit);
	for (size_t i = 0; i < COUNT_OF(changed); i++)
		sigaction(changed[i], NULL, &actions[i]);

	int status = record_program(settings, true, wait_status);

	for (size_t i = 0; i < COUNT_OF(changed); i++)
		sigaction(changed[i], &actions[i], NULL);
	setrlimit(RLIMIT_NOFILE, &limit);
	if (saved >= 0) {
		dup2(saved, STDOUT_FILENO);
		close(saved);
	}
	return status;
}

bool check_record(const struct judging *judging, const char *directory, int *wait_status)
{
	struct settings settings = judging->settings->common;

	settings.directory = directory;
	settings.filter = judging->filter;

	/* Failures name their lines, unless the cost of that would go into a time. */
	settings.record.call_sites |= !judging->rules.times.count;

	/* A sampled size could pass or fail by chance. */
	if (rules_need_memory(&judging->rules) && !settings.record.memory &&
	    !settings.record.memory_step)
		settings.record.memory_step = 1;

	/* For a profiler, PyTorch takes longer, and Python's nvtx package makes more calls. */
	settings.record.no_frameworks = true;
	settings.record.arguments = judging->settings->command;
	settings.record.as_given = check_given_words(
		judging,
		(const struct option_row *const[]){ record_options, filter_options, NULL });

	int status = record_quietly(&settings, wait_status);

	free(settings.record.as_given.items);
	return !status;
}

bool check_record_after(struct judging *judging, const char *directory)
{
	int wait_status;

	if (!check_record(judging, directory, &wait_status))
		return false;
	if (wait_status) {
		AUTO_FREE char *ending = judging_describe_ending(wait_status);

		verdict_fail(&judging->verdict, &judging->comparison,
			     (struct failure){ .rule = FAILED_COMMAND }, "the command %s", ending);
	}
	return true;
}
