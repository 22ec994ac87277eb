#include "utils/trace/places.h"

#include "utils/base/map.h"

bool places_have_ranks(const struct trace *trace)
{
	array_for_each(image, &trace->processes)
		if (image->has_rank)
			return true;
	return false;
}

bool places_are_labelled(const struct trace *trace)
{
	array_for_each(image, &trace->processes)
		if (image->actor.place)
			return true;
	return false;
}

static const char *describe(struct trace *trace, const struct process *image, bool has_hosts)
{
	if (!image->has_rank && !has_hosts)
		return NULL;

	AUTO_FREE char *text = image->has_rank
				       ? memory_format("rank %u on %s", image->rank, image->host)
				       : memory_format("on %s", image->host);

	return intern_string(&trace->strings, text);
}

/* A launcher's child gets its rank by exec, so the last image speaks for the process. */
void places_label(struct trace *trace)
{
	AUTO_FREE_MAP MAP(const char *) places = { 0 };
	bool has_hosts = false;

	array_for_each(image, &trace->processes)
		has_hosts |= image->host != trace->processes.items->host;
	if (!has_hosts && !places_have_ranks(trace))
		return;
	array_for_each(image, &trace->processes)
		*map_at(&places, &image->actor.number, sizeof(uint32_t)) =
			describe(trace, image, has_hosts);
	array_for_each(image, &trace->processes)
		image->actor.place = *map_at(&places, &image->actor.number, sizeof(uint32_t));
	array_for_each(thread, &trace->threads) {
		const char **own = map_find(&places, &thread->of_process.number, sizeof(uint32_t));

		thread->of_process.place = own		     ? *own
					   : thread->process ? thread->process->actor.place
							     : NULL;
	}
}
