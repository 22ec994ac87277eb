#include "cmds/against.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmds/check_recording.h"
#include "utils/base/file.h"
#include "utils/gate/baseline.h"
#include "utils/worktree/origins.h"
#include "utils/worktree/redirect.h"

#define MAX_NAMED_CARRIED 5

struct against {
	struct judging *judging;
	struct worktree worktree;
	const char *kept; /* -d, where the last run of each side goes; or NULL */
	uint64_t runs;

	/* The commit's side is counted as --update would, and so is judged as a baseline is. */
	struct judging old;
	struct check_settings old_settings;
	string_array old_environment;
	struct origins used;

	int input;	   /* what standard input was */
	off_t input_start; /* negative unless that is a file */
};

static void say_nothing(const char *format UNUSED, ...)
{
}

static void begin_old(struct against *against)
{
	const struct judging *judging = against->judging;

	against->old_settings = *judging->settings;
	against->old_settings.update = true;
	against->old_settings.command = (string_array){ 0 };
	against->old = (struct judging){
		.settings = &against->old_settings,
		.baseline = judging->baseline,
		.filter = judging->filter,
		.rules = judging->rules,
		.warn = say_nothing,
	};
	against->old.rules.budgets.count = 0;
	comparison_init(&against->old.comparison);
	against->old.comparison.sides[AFTER] = judging->comparison.sides[AFTER];
}

static void free_old(struct against *against)
{
	against->old.rules = (struct rules){ 0 };
	judging_free(&against->old);
	free(against->old_settings.command.items);
	free(against->old_environment.items);
	intern_free(&against->used.carried);
}

static bool redirect(struct against *against)
{
	struct record_options *record = &against->old_settings.common.record;
	const char **options[] = { &record->python, &record->code, &record->project };
	struct worktree *worktree = &against->worktree;
	struct error *error = &against->judging->error;
	AUTO_FREE char *project = record->project ? realpath(record->project, NULL) : NULL;

	if (project && !path_below(project, worktree->checkout))
		return error_set(error, "with --against, --project must be inside %s",
				 worktree->checkout);
	for (size_t i = 0; i < COUNT_OF(options); i++)
		if (*options[i] && !(*options[i] = redirect_word(worktree, *options[i], error)))
			return false;
	array_for_each(word, &against->judging->settings->command)
		if (!(*array_add(&against->old_settings.command) =
			      redirect_word(worktree, *word, error)))
			return false;
	return redirect_environment(worktree, &against->old_environment, error);
}

/* Only a file can be read by both sides. The recorder leaves /dev/null in its place. */
static void prepare_input(const struct against *against)
{
	bool is_file = against->input_start >= 0 &&
		       lseek(against->input, against->input_start, SEEK_SET) >= 0;
	AUTO_CLOSE int nothing = is_file ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);

	dup2(is_file ? against->input : nothing, STDIN_FILENO);
}

/* Run 0 only warms the caches. Each of the working tree's traces is kept until the end. */
static const char *directory_for(struct against *against, enum side side, uint64_t run)
{
	if (against->kept && run == against->runs)
		return against->kept;
	return worktree_keep(&against->worktree,
			     memory_format("%s/%" PRIu64 ".data", against->worktree.scratch.path,
					   side == AFTER ? run : 0));
}

static bool record_old(struct against *against, const char *directory, int *wait_status)
{
	const struct worktree *worktree = &against->worktree;
	char **environment = environ;

	if (chdir(worktree->folder) != 0)
		return error_set(&against->judging->error, "cannot enter %s: %s", worktree->folder,
				 strerror(errno));
	environ = (char **)against->old_environment.items;
	prepare_input(against);

	bool has_run = check_record(&against->old, directory, wait_status);

	environ = environment;
	if (chdir(worktree->start) != 0)
		return error_set(&against->judging->error, "cannot return to %s: %s",
				 worktree->start, strerror(errno));
	return has_run ||
	       error_set(&against->judging->error, "cannot judge: the command does not start in %s",
			 worktree->label);
}

static bool run_old(struct against *against, uint64_t run)
{
	struct error *error = &against->judging->error;
	const char *directory = directory_for(against, BEFORE, run);
	int wait_status = 0;

	if (!record_old(against, directory, &wait_status))
		return false;

	AUTO(trace_close_at) struct trace *trace = trace_open(directory, error);

	/* This comes first, since the wrong code may be why the command has failed. */
	if (!trace || !origins_check_old(&against->worktree, trace, &against->used, error))
		return false;
	if (wait_status) {
		AUTO_FREE char *ending = judging_describe_ending(wait_status);

		return error_set(error,
				 "cannot judge: in %s, the command %s; xtrace-check(1) says which "
				 "files it has there",
				 against->worktree.label, ending);
	}
	return !run || judging_add_run(&against->old, trace) ||
	       error_set(error, "in %s: %s", against->worktree.label, against->old.error.text);
}

/* The sides take turns, so that a machine that grows slower or faster favours neither. */
static bool record_both(struct against *against)
{
	struct judging *judging = against->judging;

	for (uint64_t run = judging->rules.times.count ? 0 : 1;
	     run <= against->runs && !judging->verdict.failures.count; run++) {
		command_say("running the command in %s", against->worktree.label);
		if (!run_old(against, run))
			return false;
		command_say("running the command in the working tree");
		prepare_input(against);
		if (!check_record_after(judging, directory_for(against, AFTER, run)))
			return false;
	}
	return true;
}

static bool read_both(struct against *against)
{
	struct judging *judging = against->judging;
	struct comparison *comparison = &judging->comparison;
	AUTO_FREE char *baseline = memory_format("%s/baseline", against->worktree.scratch.path);
	bool is_read = baseline_write(&against->old.comparison, baseline, &judging->error) &&
		       baseline_read(comparison, BEFORE, baseline, &judging->error);

	comparison->sides[BEFORE].label =
		intern_string(&comparison->strings, against->worktree.label);
	comparison->sides[BEFORE].is_commit = true;
	comparison->sides[BEFORE].lacks = 0; /* this xtrace has recorded it */
	comparison->sides[AFTER].label = "the working tree";
	is_read = is_read && judging_follow_baseline(judging);
	for (uint64_t run = 1; is_read && run <= against->runs; run++) {
		AUTO(trace_close_at)
		struct trace *trace =
			trace_open(directory_for(against, AFTER, run), &judging->error);

		is_read = trace && origins_check_new(&against->worktree, trace, &judging->error) &&
			  judging_add_run(judging, trace);
	}
	return is_read;
}

static void add_notes(struct against *against)
{
	struct verdict *verdict = &against->judging->verdict;
	const char *label = against->worktree.label;
	size_t count = against->used.carried.keys.count;
	const char *source = origins_changed_native_source(&against->worktree);
	int unread = 0;

	if (!against->worktree.changed.count)
		verdict_note(verdict, "no tracked file differs from %s", label);
	for (size_t i = 0; i < count && i < MAX_NAMED_CARRIED; i++)
		verdict_note(verdict, "%s is not in %s, so both sides ran the working tree's",
			     against->used.carried.keys.items[i].bytes, label);
	if (count > MAX_NAMED_CARRIED)
		verdict_note(verdict, "the same holds for %zu more", count - MAX_NAMED_CARRIED);
	if (source && !against->used.has_own_binary)
		verdict_note(verdict,
			     "%s has changed, but no native code of %s was seen to run, so both "
			     "sides may have used one build",
			     source, label);
	if (against->input_start < 0 && !isatty(against->input) &&
	    ioctl(against->input, FIONREAD, &unread) == 0 && unread)
		verdict_note(verdict, "neither side got the standard input; redirect it from a "
				      "file, which both can read");
}

static bool prepare(struct against *against)
{
	const struct judging *judging = against->judging;
	const char *directory = judging->settings->common.directory;
	AUTO_FREE string_array given = check_given_words(
		judging, (const struct option_row *const[]){ directory_options, NULL });
	struct stat status;

	against->input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	against->input_start = fstat(against->input, &status) == 0 && S_ISREG(status.st_mode)
				       ? lseek(against->input, 0, SEEK_CUR)
				       : -1;
	if (!worktree_create(&against->worktree, judging->baseline, &against->judging->error))
		return false;
	if (given.count)
		against->kept =
			*directory == '/'
				? directory
				: worktree_keep(&against->worktree,
						memory_format("%s/%s", against->worktree.start,
							      directory));

	/* Python is to leave no files in the checkout either, unless compiling would go into a
	 * time. */
	if (!judging->rules.times.count)
		setenv("PYTHONDONTWRITEBYTECODE", "1", 0);
	return redirect(against);
}

bool against_read_runs(struct judging *judging, uint64_t runs)
{
	struct against against = { .judging = judging, .runs = runs };

	begin_old(&against);

	bool is_read = prepare(&against) && record_both(&against) &&
		       (judging->verdict.failures.count || read_both(&against));

	if (is_read)
		add_notes(&against);
	file_close_at(&against.input);
	free_old(&against);
	worktree_remove(&against.worktree);
	return is_read;
}
