/* Finds the call in which each strand lies, by the rule in logical.h. */
#include <sys/param.h>

#include "utils/format/search.h"
#include "utils/trace/drafts.h"

static struct origin *origin_of(const struct drafts *drafts, uint32_t strand)
{
	return &drafts->origins.items[strand - drafts->first_strand];
}

/*
 * Goes outwards from an anchor, and on through its strand's host, to one that lasts until `end`.
 * Only a strand that has its own place may host, so that none comes to lie inside itself.
 */
static uint32_t find_lasting(const struct drafts *drafts, uint32_t at, uint64_t end)
{
	while (at) {
		const struct anchor *anchor = &drafts->anchors.items[at];
		const struct origin *origin = origin_of(drafts, anchor->strand);

		if (!origin->is_placed)
			break;
		if (anchor->end >= end)
			return at;
		at = anchor->parent ? anchor->parent : origin->host;
	}
	return 0;
}

/* Two threads' readings of a sampled clock may be out of order by `drafts->slack`. */
static uint64_t slack_of(const struct drafts *drafts, const struct logical_strand *strand)
{
	return strand->key >> 32 == STRAND_JOB ? MIN(drafts->slack, strand->start) : 0;
}

static int compare_awaits(const void *left, const void *right)
{
	const struct anchored_await *a = left, *b = right;

	return a->anchor != b->anchor ? ORDER(a->anchor, b->anchor)
				      : ORDER(a->position, b->position);
}

static uint64_t overlap(const struct anchored_await *await, const struct logical_strand *strand)
{
	uint64_t start = MAX(await->start, strand->start), end = MIN(await->end, strand->end);

	return end > start ? end - start : 0;
}

/* A task that times out is awaited once until then, and once more while it is cancelled. */
static const struct anchored_await *find_await(const struct drafts *drafts, uint32_t anchor,
					       const struct logical_strand *strand, uint64_t slack)
{
	size_t count;
	const struct anchored_await *awaits = search_key(&drafts->awaits, anchor, &count);
	size_t last = search_first(i, 0, count, awaits[i].end + slack >= strand->end);

	if (last == count || awaits[last].start > strand->end + slack)
		return NULL;
	return &awaits[last && overlap(&awaits[last - 1], strand) > overlap(&awaits[last], strand)
			       ? last - 1
			       : last];
}

/* `covered` is left as the start of the <await>, or as its end where there is none. */
static struct logical_nest find_nest(const struct drafts *drafts, uint32_t number)
{
	const struct logical *logical = drafts->logical;
	const struct logical_strand *strand = &logical->strands.items[number];
	struct origin *origin = origin_of(drafts, number);
	const uint32_t *given = map_find(&drafts->tickets, &origin->ticket, sizeof(origin->ticket));
	uint64_t slack = slack_of(drafts, strand);

	if (!origin->given && origin->ticket && given)
		origin->given = *given;
	origin->host = find_lasting(drafts, origin->given, strand->end - slack);
	if (!origin->host)
		origin->host = find_lasting(drafts, origin->ran_in, strand->end);
	origin->is_placed = true;
	if (!origin->host)
		return (struct logical_nest){
			logical->of_thread[strand->thread], number, UINT64_MAX, strand->start, 0, 0
		};

	const struct anchor *host = &drafts->anchors.items[origin->host];
	const struct anchored_await *await = find_await(drafts, origin->host, strand, slack);

	if (await)
		return (struct logical_nest){ host->strand,  number,	 await->position,
					      strand->start, await->end, await->start };
	return (struct logical_nest){ host->strand,  number,	host->position,
				      strand->start, host->end, host->end };
}

static int compare_nests(const void *left, const void *right)
{
	const struct logical_nest *a = left, *b = right;

	if (a->host != b->host)
		return ORDER(a->host, b->host);
	if (a->position != b->position)
		return ORDER(a->position, b->position);
	return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->strand, b->strand);
}

static void finish_nests(struct logical *logical, size_t first)
{
	struct logical_nest *nests = logical->nests.items;
	uint64_t covered_until = 0;

	qsort(nests + first, logical->nests.count - first, sizeof(*nests), compare_nests);
	for (size_t i = first; i < logical->nests.count; i++) {
		struct logical_nest *nest = &nests[i];
		bool has_same_host = i > first && nest[-1].host == nest->host;

		if (!has_same_host)
			logical->strands.items[nest->host].first_nest = (uint32_t)i;
		if (!has_same_host || nest[-1].position != nest->position)
			covered_until = nest->covered;

		uint64_t start = MAX(covered_until, nest->start);
		uint64_t end = MIN(logical->strands.items[nest->strand].end, nest->time);

		nest->covered = end > start ? end - start : 0;
		covered_until = MAX(covered_until, end);
	}
}

static uint64_t latest_start(const struct drafts *drafts, uint32_t number)
{
	const struct logical_strand *strand = &drafts->logical->strands.items[number];

	return strand->start + slack_of(drafts, strand);
}

static int compare_starts(const void *left, const void *right, void *drafts)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = ORDER(latest_start(drafts, a), latest_start(drafts, b));

	return order ? order : ORDER(a, b);
}

void hosts_find(struct drafts *drafts)
{
	struct logical *logical = drafts->logical;
	size_t first_nest = logical->nests.count;
	AUTO_FREE number_array order = { 0 };

	for (uint32_t i = drafts->first_strand; i < logical->strands.count; i++)
		if (logical->strands.items[i].key >> 32 == STRAND_THREAD)
			origin_of(drafts, i)->is_placed = true;
		else
			*array_add(&order) = i;

	/* A strand's host is found after that of the strand which made it. */
	array_sort_with(&order, compare_starts, drafts);
	array_sort(&drafts->awaits, compare_awaits);
	array_for_each(number, &order)
		*array_add(&logical->nests) = find_nest(drafts, *number);
	finish_nests(logical, first_nest);
}
