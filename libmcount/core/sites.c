#include "libmcount/core/sites.h"

#include "libmcount/core/action.h"
#include "libmcount/core/process.h"

/* Many instructions may share a line, and many code objects an id. */
static struct address_map logged = ADDRESS_MAP_EMPTY;

uint32_t (*sites_refine)(struct thread *thread, handle_t callee, uint32_t site, uintptr_t slot);

uint32_t sites_log(handle_t callee, uint32_t caller, uint32_t line, uint32_t otherwise)
{
	struct log_record record = { .type = LOG_SITE };
	uintptr_t key = sites_key(caller, (uint64_t)otherwise << 32 | line, callee);
	uint32_t site = (uint32_t)address_map_get(&logged, key);

	if (site)
		return site;
	record.numbers[SITE_CALLEE] = event_operand(callee);
	record.numbers[SITE_CALLER] = caller;
	record.numbers[SITE_LINE] = line;
	record.numbers[SITE_OTHERWISE] = otherwise;
	site = event_operand(action_log_function(&record, 0));
	if (site)
		process_store(&logged, key, site);
	return site;
}
