#include "utils/trace/sites.h"

void sites_add(struct sites *sites, const struct log_record *record)
{
	*array_add(&sites->logged) = (struct logged_site){
		.id = record->numbers[SITE_ID],
		.callee = record->numbers[SITE_CALLEE],
		.caller = record->numbers[SITE_CALLER],
		.otherwise = record->numbers[SITE_OTHERWISE],
		.line = (uint32_t)record->numbers[SITE_LINE],
	};
}

/* Its line is 0 if that is not known. */
static struct call_site locate(const struct sites *sites, const struct trace *trace,
			       const struct logged_site *logged)
{
	const struct call_site *place =
		map_find(&sites->places, &logged->caller, sizeof(logged->caller));
	const struct function *callee =
		&trace->functions.items[recording_function(trace->recording, logged->callee)];
	uint32_t caller = recording_function(trace->recording, logged->caller);

	if (place && (!logged->otherwise || place->is_cython ||
		      (place->line && callee->kind == FUNCTION_KIND_NATIVE)))
		return *place;
	if (logged->otherwise)
		return trace->sites.items[recording_site(trace->recording, logged->otherwise)];
	return (struct call_site){ .file = trace->functions.items[caller].file,
				   .line = caller == FUNCTION_UNKNOWN ? 0 : logged->line,
				   .caller = caller };
}

void sites_finish(struct sites *sites, struct trace *trace)
{
	AUTO(intern_free) struct intern keys = { 0 }; /* numbered as trace->sites, less 1 */

	if (trace->sites.count)
		trace->recording->site_of_id = memory_zeroed(trace->recording->id_count,
							     sizeof(*trace->recording->site_of_id));

	/* A site refers only to earlier ids. */
	array_sort_by(&sites->logged, id);
	array_for_each(logged, &sites->logged) {
		if (logged->id >= trace->recording->id_count)
			break;
		trace->recording->function_of_id[logged->id] =
			recording_function(trace->recording, logged->callee);

		/* A program that records itself repeats the sites of its earlier recordings. */
		if (!trace->recording->site_of_id)
			continue;

		struct call_site site = locate(sites, trace, logged);
		const uintptr_t key[] = { (uintptr_t)site.file, site.line, site.caller };

		if (!site.line)
			continue;
		trace->recording->site_of_id[logged->id] = 1 + intern_add(&keys, key, sizeof(key));
		*array_at(&trace->sites, trace->recording->site_of_id[logged->id]) = site;
	}
}

void sites_free(struct sites *sites)
{
	free(sites->logged.items);
	map_free(&sites->places);
}
