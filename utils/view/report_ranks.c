#include "utils/view/report_ranks.h"

#include "utils/analysis/balance.h"
#include "utils/trace/places.h"

/* As in report.c: these outlast the figures of single calls, and give way before Calls. */
#define WORTH_SPREAD 1
#define WORTH_SLOWEST 2

static void add_place(struct table *table, enum stats_group group, const struct thread *thread)
{
	bool has_rank = thread_has_rank(thread);

	table_add(table, "host", NULL, COLUMN_TEXT,
		  .text = thread->recording ? thread_host(thread) : "",
		  .is_unknown = group == STATS_BY_RANK && !has_rank);
	if (group != STATS_BY_HOST)
		table_add(table, "rank", NULL, COLUMN_COUNT, has_rank ? thread->process->rank : 0,
			  .is_unknown = !has_rank);
}

static void add_work(struct table *table, const struct balance *balance,
		     const struct thread *thread)
{
	const struct balance_rank *rank =
		thread_has_rank(thread) ? balance_find(balance, thread->process->rank) : NULL;

	table_add(table, "work_ns", "Work", COLUMN_TIME, rank ? rank->work : 0, .is_unknown = !rank,
		  .worth = TABLE_ESSENTIAL);
	table_add(table, "waiting_ns", "Waiting", COLUMN_TIME, rank ? rank->waiting : 0,
		  .is_unknown = !rank, .worth = WORTH_SLOWEST);
}

static void add_spread(struct table *table, const struct balance_spread *spread)
{
	const struct balance_rank *slowest = spread->slowest;

	table_add(table, "ranks", NULL, COLUMN_COUNT, spread->ranks);
	table_add(table, "rank_min_ns", "Rank-min", COLUMN_TIME, spread->least,
		  .is_unknown = !slowest, .worth = WORTH_SPREAD);
	table_add(table, "rank_mean_ns", "Rank-mean", COLUMN_TIME, spread->mean,
		  .is_unknown = !slowest, .worth = -1);
	table_add(table, "rank_max_ns", "Rank-max", COLUMN_TIME, spread->most,
		  .is_unknown = !slowest, .worth = WORTH_SLOWEST);
	table_add(table, "slowest_rank", "Slowest", COLUMN_COUNT, slowest ? slowest->rank : 0,
		  .is_unknown = !slowest, .width = 7, .worth = WORTH_SLOWEST);
}

void report_ranks_add(struct table *table, const struct stats *stats, const struct stats_row *row,
		      bool has_places)
{
	const struct balance *balance = stats->balance;

	if (stats_are_by_place(stats->group) || (has_places && stats_are_by_thread(stats->group)))
		add_place(table, stats->group, row->thread);
	if (balance && stats->group == STATS_BY_RANK)
		add_work(table, balance, row->thread);
	if (balance && balance->spreads && stats->group == STATS_BY_FUNCTION)
		add_spread(table,
			   &balance->spreads[row->function - balance->trace->functions.items]);
}
