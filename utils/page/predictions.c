#include "utils/page/predictions.h"

#include <math.h>

void predictions_init(struct predictions *predictions, const struct waits *waits)
{
	*predictions = (struct predictions){ .waits = waits };
	if (waits && !whatif_answer(&predictions->whatif, waits, &(struct whatif_question){ 0 },
				    &predictions->error))
		predictions->whatif = (struct whatif){ 0 };
}

/* 1 + its row in the table of functions, or 0 if the filters or the budget have left it out. */
static size_t place_of(const struct catalogue *catalogue, const struct budget *budget,
		       uint32_t index)
{
	const struct profile *profile = catalogue->after;
	size_t row = profile->rows[index];
	const struct stats_row *found = row < catalogue->entries.count && row < budget->functions
						? catalogue->entries.items[row].after
						: NULL;

	return found && found->function == &profile->trace->functions.items[index] ? row + 1 : 0;
}

/* Cells have no sign, so a gain is written as the time of the run that it leaves. */
static uint64_t time_after(const struct whatif *whatif, double gain)
{
	return (uint64_t)fmin(fmax((double)whatif->baseline.time * (1 - gain / 100), 0), 0x1p63);
}

void predictions_write(struct tables *tables, const struct predictions *predictions,
		       const struct catalogue *catalogue, const struct budget *budget)
{
	const struct whatif *whatif = &predictions->whatif;

	if (predictions->waits)
		tables_add(tables, NUMBER("measured", whatif->measured.time),
			   NUMBER("baseline", whatif->baseline.time),
			   NUMBER("cores", whatif->cores), NUMBER("rankedBy", WHATIF_RANKED),
			   TEXT("error", predictions->error.text));
	tables_end(tables, "whatif");
	for (size_t i = 0; i < WHATIF_POINTS; i++)
		tables_add(tables, NUMBER("percent", whatif_points[i]));
	tables_end(tables, "speedups");
	array_for_each(ranked, &whatif->ranking) {
		const struct function *function =
			&catalogue->after->trace->functions.items[ranked->function];

		tables_add(tables, TEXT("name", function_shown(function)),
			   TEXT("kind", function_kind_name(function->kind)),
			   NUMBER("cpu", ranked->cpu),
			   NUMBER("place", place_of(catalogue, budget, ranked->function)));
	}
	tables_end(tables, "ranking");
	array_for_each(ranked, &whatif->ranking)
		for (size_t i = 0; i < WHATIF_POINTS; i++)
			tables_add(tables, NUMBER("time", time_after(whatif, ranked->gains[i])));
	tables_end(tables, "predictions");
	array_for_each(doubt, &whatif->doubts)
		tables_add(tables, TEXT("text", *doubt));
	tables_end(tables, "doubts");
}
