/* The finding of a rank that holds its job up. */
#include "utils/analysis/balance.h"
#include "utils/summary/findings.h"

void straggler_search(struct search *search)
{
	struct summary *summary = search->summary;
	AUTO(balance_free) struct balance balance = { 0 };
	struct straggler found;

	balance_collect(&balance, search->trace, search->filter);
	if (!balance_find_straggler(&balance, &found))
		return;

	const struct balance_rank *rank = found.rank;
	bool is_pair = balance.ranks.count == 2;
	struct finding *finding = findings_add(search, FINDING_STRAGGLER, TREE_ROOT, TREE_ROOT,
					       rank->work - found.usual, balance.ranks.count);

	finding->process = rank->thread->process;
	findings_say(finding, "rank %u on %s worked for %s, and %s for %s", rank->rank,
		     findings_quote(search, finding->process->host),
		     findings_time(search, rank->work, 0),
		     is_pair ? "the other rank" : "a typical rank",
		     findings_time(search, found.usual, 0));
	if (found.waiting > rank->waiting + finding->time / 2)
		findings_say(finding, ", with %s of waiting",
			     findings_time(search, found.waiting, 0));
	if (found.function != FUNCTION_UNKNOWN) {
		const struct function *function = &summary->trace->functions.items[found.function];

		finding->function = found.function;
		findings_say(finding, "; %s took %s there, and %s elsewhere",
			     findings_quote(search, function_shown(function)),
			     findings_time(search, rank->totals[found.function], 0),
			     findings_time(search, found.usual_in_function, 0));
	}
	findings_suggest(search, finding, "report", "--group-by", "rank", NULL);
}
