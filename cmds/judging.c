#include "cmds/judging.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "cmds/conditions.h"
#include "cmds/times.h"
#include "utils/format/name.h"
#include "utils/gate/additions.h"
#include "utils/gate/byte_budgets.h"
#include "utils/gate/collect.h"
#include "utils/gate/exclusions.h"
#include "utils/gate/external.h"
#include "utils/gate/likeness.h"
#include "utils/gate/renames.h"
#include "utils/gate/tests.h"
#include "utils/gate/unmatched.h"
#include "utils/gate/upgrades.h"
#include "utils/heap/load.h"

#define MAX_NAMED_VARYING 10
#define MAIN_BODY "<module:" NAME_MAIN_MODULE ">"

static bool read_rules(struct judging *judging)
{
	const struct check_settings *settings = judging->settings;
	const struct {
		const char *keyword;
		const string_array *values;
	} flags[] = {
		{ "tolerance", &settings->tolerances }, { "budget", &settings->budgets },
		{ "forbid", &settings->forbids },	{ "ignore", &settings->ignores },
		{ "time", &settings->times },		{ "external", &settings->externals },
	};

	judging->rules.exact = settings->exact;
	judging->rules.all_code = settings->all_code;
	array_for_each(path, &settings->files)
		if (!rules_read_file(&judging->rules, *path, &judging->error))
			return false;
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		array_for_each(value, flags[i].values)
			if (!rules_add(&judging->rules, flags[i].keyword, *value, &judging->error))
				return false;
	return true;
}

bool judging_begin(struct judging *judging, const struct check_settings *settings,
		   const char *baseline)
{
	struct compared_side *after = &judging->comparison.sides[AFTER];

	*judging =
		(struct judging){ .settings = settings, .baseline = baseline, .warn = command_say };
	comparison_init(&judging->comparison);
	if (!read_rules(judging))
		return false;
	if (!baseline)
		judging->rules.times.count = 0;

	/* The coverage sees to this, and needs the frames that it would hide. */
	judging->filter = settings->common.filter;
	judging->filter.own_code = false;
	judging->filter.is_net = judging->rules.times.count && times_wants_net(&settings->common);
	after->label = settings->common.directory;
	after->externals = externals_list(&judging->comparison, &judging->rules);
	after->is_excerpt = judging->filter.during != NULL;
	after->coverage = judging->rules.all_code ? COVER_ALL_CODE : COVER_OWN_CODE;
	return true;
}

/* The baseline remembers which times it has, so that net ones are never held to recorded ones. */
static bool follow_baseline_times(struct judging *judging)
{
	bool is_net = judging->comparison.sides[BEFORE].times.is_net;

	if (!judging->rules.times.count || !comparison_has_timed(&judging->comparison, BEFORE))
		return true;
	if (judging->settings->common.times != TIMES_UNSAID && judging->filter.is_net != is_net)
		return error_set(&judging->error,
				 "%s has %s times; leave out --times, or give it to --update",
				 judging->baseline, times_name(is_net));
	judging->filter.is_net = is_net;
	return true;
}

bool judging_follow_baseline(struct judging *judging)
{
	struct compared_side *sides = judging->comparison.sides;

	if (judging->rules.all_code && sides[BEFORE].coverage != COVER_ALL_CODE)
		return error_set(&judging->error, "%s was made without --all-code",
				 judging->baseline);
	sides[AFTER].coverage = sides[BEFORE].coverage;
	sides[AFTER].externals = sides[BEFORE].externals;

	const char *unlisted = externals_find_unlisted(&judging->rules, sides[BEFORE].externals);

	if (unlisted)
		verdict_note(
			&judging->verdict,
			"the baseline was made without the external rule '%s', so the calls that "
			"libraries make of that are not judged; run --update",
			unlisted);
	return follow_baseline_times(judging);
}

char *judging_describe_ending(int status)
{
	return WIFSIGNALED(status) ? memory_format("was killed by signal %d", WTERMSIG(status))
				   : memory_format("exited with status %d", WEXITSTATUS(status));
}

/* Samples are not judged. A region that has ended is whole, however long the recording goes on. */
static bool may_judge_despite(const struct judging *judging, const struct trace *trace,
			      const struct gap *gap)
{
	return gap->requested || gap->is_of_samples ||
	       (trace->is_live && judging->filter.during &&
		strcmp(gap->reason, "the recording is still going on") == 0);
}

static bool can_judge(struct judging *judging, const struct trace *trace, const struct tree *tree)
{
	array_for_each(gap, &trace->gaps) {
		if (!may_judge_despite(judging, trace, gap))
			return error_set(&judging->error,
					 "cannot judge: the trace in %s is incomplete: %s",
					 trace->directory, gap->reason);
		if (gap->is_of_samples && judging->comparison.sides[AFTER].runs == 1)
			verdict_note(&judging->verdict, "%s", gap->reason);
	}
	if (trace->has_stand_ins)
		return error_set(&judging->error,
				 "cannot judge: --keep-slow has dropped calls from the trace in "
				 "%s, so its counts are too low",
				 trace->directory);
	if (tree->nodes.count == 1)
		return error_set(&judging->error, "cannot judge: %s",
				 trace->threads.count ? "no call passed the filters"
						      : "the trace is empty");
	if (judging->filter.is_net && !trace->has_weights)
		return error_set(&judging->error,
				 "cannot judge net times: %s does not have the tracer's cost",
				 trace->directory);
	if (!judging->baseline)
		return true;
	if (!judging->settings->update && !conditions_agree(&judging->comparison, &judging->error))
		return false;
	if (judging->comparison.paths.nodes.count == 1)
		return error_set(
			&judging->error,
			"cannot judge: no call is left of the project in %s; see --project, "
			"--all-code and --ignore",
			trace->project);
	return true;
}

/* Before can_judge(), which refuses a trace with the gaps that this may find. */
static bool add_bytes(struct judging *judging, struct trace *trace)
{
	if (!rules_need_memory(&judging->rules))
		return true;
	if (heap_count_recordings(trace) < trace->recordings.count)
		return error_set(
			&judging->error,
			"cannot judge a budget of bytes: %s%s has no memory in it; record it "
			"with --memory-step 1",
			heap_count_recordings(trace) ? "a trace in " : "", trace->directory);
	heap_load(trace, &judging->filter);
	byte_budgets_collect(&judging->spending, &judging->rules, &judging->comparison, trace,
			     &judging->filter);
	if (judging->comparison.sides[AFTER].runs > 1)
		return true;
	if (trace->threshold || judging->filter.threshold)
		verdict_note(&judging->verdict, "a call that -t leaves out gives its bytes to its "
						"caller, so a budget may miss them");
	if (trace->heap->step > 1)
		verdict_note(&judging->verdict,
			     "blocks under %" PRIu64 " bytes are sampled, so sizes are estimates; "
			     "--memory-step 1 makes them exact",
			     trace->heap->step);
	return true;
}

bool judging_add_run(struct judging *judging, struct trace *trace)
{
	const struct settings *settings = &judging->settings->common;
	AUTO(tree_free) struct tree tree = { 0 };

	if (!filter_prepare(&judging->filter, trace, &judging->error))
		return false;
	if (judging->rules.budgets.count)
		budget_collect(&judging->spending, &judging->rules, &judging->comparison, &tree,
			       trace, &judging->filter);
	else
		tree_collect(&tree, trace, &judging->filter);
	judging->comparison.sides[AFTER].times.is_net = judging->filter.is_net;
	judging->comparison.sides[AFTER].project =
		intern_string(&judging->comparison.strings, trace->project);
	collect_run(&judging->comparison, AFTER, trace, &tree, &judging->rules);
	if (judging->baseline)
		tests_collect(&judging->comparison, AFTER, trace, &judging->filter, &tree);
	if (judging->baseline && !judging->settings->update)
		call_sites_collect(&judging->comparison, trace, &judging->filter, &tree);
	conditions_describe(&judging->comparison, AFTER, trace, settings, check_command.tables);

	bool is_fit = add_bytes(judging, trace) && can_judge(judging, trace, &tree);

	if (judging->comparison.sides[AFTER].runs == 1 && judging->warn) {
		filter_find_unused(&judging->filter, trace, judging->warn);
		times_warn_of_threshold(&judging->filter, trace);
	}
	if (trace->has_end && trace->status) {
		AUTO_FREE char *ending = judging_describe_ending(trace->status);

		verdict_note(&judging->verdict, "the program %s, so it may have made fewer calls",
			     ending);
	}
	return is_fit;
}

static void note_varying(struct judging *judging)
{
	const struct compared_function *functions = judging->comparison.functions.items;
	size_t count = 0;

	array_for_each(edge, &judging->comparison.edges)
		if (edge->varies[AFTER] && count++ < MAX_NAMED_VARYING)
			verdict_note(
				&judging->verdict,
				"the calls of %s%s%s differ between runs, and will not be judged",
				functions[edge->callee].name, edge->caller ? " by " : "",
				functions[edge->caller].name);
	if (count > MAX_NAMED_VARYING)
		verdict_note(&judging->verdict, "the baseline marks %zu more as varying",
			     count - MAX_NAMED_VARYING);
}

/* A pass says little if the baseline is of another program, or if its times were not looked at. */
static void note_unjudged(struct judging *judging)
{
	bool has_own = false, shares_own = false;

	array_for_each(function, &judging->comparison.functions) {
		bool is_own = function->places[BEFORE] == PLACE_PROJECT &&
			      strcmp(function->name, MAIN_BODY) != 0;

		has_own |= is_own;
		shares_own |= is_own && function->is_seen[AFTER];
	}
	if (has_own && !shares_own)
		verdict_note(&judging->verdict,
			     "none of the project's functions in %s was called; is it the "
			     "baseline of this program?",
			     judging->baseline);
	if (comparison_has_timed(&judging->comparison, BEFORE) && !judging->rules.times.count)
		verdict_note(&judging->verdict, "the times in %s are judged only with a time rule",
			     judging->baseline);
}

static bool has_rule(const struct rules *rules, const char *name)
{
	return rules_ignore(rules, name, NO_ALIASES) ||
	       tolerance_find(&rules->tolerances, name, NO_ALIASES) ||
	       tolerance_find(&rules->times, name, NO_ALIASES);
}

static void note_former_names(struct judging *judging)
{
	const struct comparison *comparison = &judging->comparison;

	array_for_each(folded, &comparison->folded) {
		if (has_rule(&judging->rules, folded->name) &&
		    !has_rule(&judging->rules, folded->former)) {
			verdict_note(&judging->verdict,
				     "a rule for %s has no effect, as the baseline counts it with "
				     "other functions under its former name; run --update",
				     folded->name);
			break;
		}
	}
	if (comparison->sides[BEFORE].corrects_names && !comparison->sides[AFTER].corrects_names)
		verdict_note(&judging->verdict,
			     "the trace is from an older xtrace than the baseline, "
			     "and names some functions otherwise; record it again");
}

static void note_likeness(struct judging *judging, struct likeness likeness)
{
	if (likeness.added || likeness.changed || likeness.gone)
		verdict_note(
			&judging->verdict,
			"%zu of the tests %s compared; %s the %zu new, %zu changed and %zu removed",
			likeness.alike, likeness.alike == 1 ? "is" : "are",
			judging->comparison.sides[BEFORE].is_commit ? "that leaves out"
								    : "--update takes in",
			likeness.added, likeness.changed, likeness.gone);
}

/* A library may be the cause though it is on no failure's path, as when it returns more items. */
static void note_upgrades(struct judging *judging)
{
	AUTO_FREE char *upgrades = upgrades_describe_all(&judging->comparison);
	bool is_unexplained = false;

	array_for_each(failure, &judging->verdict.failures)
		is_unexplained |= !failure->upgrade;
	if (upgrades && is_unexplained)
		verdict_note(&judging->verdict, "this check comes with %s", upgrades);
}

bool judging_conclude(struct judging *judging)
{
	struct comparison *comparison = &judging->comparison;
	bool compares = judging->baseline && !judging->settings->update;
	bool weighs = compares && !judging->rules.exact;

	if (weighs) {
		note_likeness(judging, likeness_apply(comparison));
		renames_follow(comparison);
	}
	if (compares)
		exclusions_mark(comparison, &judging->rules);
	comparison_finish(comparison, false);
	if (!unmatched_judge(&judging->verdict, comparison, &judging->rules, &judging->spending,
			     judging->warn, &judging->error))
		return false;
	judge_budgets(&judging->verdict, comparison, &judging->rules, &judging->spending);
	if (!judge_times(&judging->verdict, comparison, &judging->rules, &judging->error))
		return false;
	if (compares)
		(weighs ? judge_calls : judge_exactly)(&judging->verdict, comparison,
						       &judging->rules);
	verdict_sort(&judging->verdict, comparison);

	if (exclusions_has_other_minor(comparison))
		verdict_note(
			&judging->verdict,
			"the baseline is from Python %s and the trace from %s, so functions of "
			"the standard library that only one has are not judged",
			comparison->sides[BEFORE].python, comparison->sides[AFTER].python);
	if (compares) {
		note_unjudged(judging);
		note_former_names(judging);
		additions_note(&judging->verdict, comparison);
		note_upgrades(judging);
	}
	if (!judging->settings->update)
		return true;
	if (judging->verdict.failures.count) {
		verdict_note(&judging->verdict, "a rule is broken, so no baseline is stored");
		return true;
	}
	note_varying(judging);
	judging->verdict.updated = judging->baseline;
	return true;
}

void judging_free(struct judging *judging)
{
	verdict_free(&judging->verdict);
	spending_free(&judging->spending);
	comparison_free(&judging->comparison);
	rules_free(&judging->rules);
}
