#include "utils/trace/call_id.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "utils/format/checksum.h"

#define CHECK_BITS 12

/* The check tells a mistyped id, or one from an earlier recording in the same directory. */
struct call_id_text call_id_format(const struct trace *trace, struct call_id id)
{
	const uint64_t fields[] = { trace->realtime, id.thread, id.function, id.start, id.twin };
	uint64_t check = checksum(0, fields, COUNT_OF(fields)) % (1u << CHECK_BITS);
	struct call_id_text result;

	snprintf(result.text, sizeof(result.text), "%x-%x-%" PRIx64 "-%03" PRIx64, id.thread,
		 id.function, id.start, (uint64_t)id.twin << CHECK_BITS | check);
	return result;
}

bool call_id_parse(const struct trace *trace, const char *text, struct call_id *id)
{
	uint64_t fields[4] = { 0 };
	const char *at = text;

	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		char *end;

		fields[i] = strtoull(at, &end, 16);
		at = end + (*end == '-');
	}
	*id = (struct call_id){ (uint32_t)fields[0], (uint32_t)fields[1], fields[2],
				(uint32_t)(fields[3] >> CHECK_BITS) };
	return id->thread < trace->threads.count && id->function < trace->functions.count &&
	       strcasecmp(call_id_format(trace, *id).text, text) == 0;
}
