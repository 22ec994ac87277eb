#include "utils/trace/clocks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

#include "utils/base/file.h"
#include "utils/base/map.h"
#include "utils/base/text_file.h"
#include "utils/base/units.h"
#include "utils/format/layout.h"
#include "utils/trace/trace.h"

/* A century, so that no sum of times overflows. */
#define MAX_SPAN (UINT64_C(100) * 365 * 24 * 3600 * 1000000000)

#define GIVE_OR_TAKE "+-"
#define BLANKS " \t\r"

/* Hosts are the trace's strings, so their addresses tell them apart. */
static struct clock_offset *find_offset(const struct trace *trace, const char *host)
{
	array_for_each(offset, &trace->alignment.offsets)
		if (offset->host == host)
			return offset;
	return NULL;
}

static size_t trimmed_length(const char *text, size_t length)
{
	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	return length;
}

static bool parse_span(const char *text, const char *end, uint64_t *span)
{
	text += strspn(text, BLANKS);
	return text < end &&
	       units_parse_time(text, trimmed_length(text, (size_t)(end - text)), span) &&
	       *span <= MAX_SPAN;
}

bool clocks_add_offset(struct trace *trace, const char *text, struct error *error)
{
	size_t length = (size_t)((strrchr(text, '=') ?: text + strlen(text)) - text);
	const char *time = text + length + (text[length] == '=');
	uint64_t size, margin = 0;

	time += strspn(time, BLANKS);

	bool is_behind = *time == '-';

	time += *time == '-' || *time == '+';

	const char *end = time + strlen(time), *sign = strstr(time, GIVE_OR_TAKE);

	if (!trimmed_length(text, length) || !parse_span(time, sign ? sign : end, &size) ||
	    (sign && !parse_span(sign + strlen(GIVE_OR_TAKE), end, &margin)))
		return error_set(error,
				 "a clock offset is HOST=TIME, such as node2=1.5ms or "
				 "node2=-20us" GIVE_OR_TAKE "5us, not '%s'",
				 text);

	AUTO_FREE char *name = memory_format("%.*s", (int)trimmed_length(text, length), text);
	const char *host = intern_string(&trace->strings, name);
	struct clock_offset *offset = find_offset(trace, host);

	*(offset ? offset : array_add(&trace->alignment.offsets)) =
		(struct clock_offset){ host, is_behind ? -(int64_t)size : (int64_t)size, margin };
	return true;
}

static bool take_line(void *trace, char *line, size_t number, struct error *error)
{
	(void)number;
	line += strspn(line, BLANKS);

	/* A host's name may have a # in it. */
	*strchrnul(*line == '#' ? line : strchrnul(line, '='), '#') = 0;
	return !*line || clocks_add_offset(trace, line, error);
}

bool clocks_read_offsets(struct trace *trace, const char *folder, struct error *error)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_CLOCK_OFFSETS, folder);
	int fd = file_open(path, O_RDONLY);

	return (fd < 0 && errno == ENOENT) ||
	       text_file_read(fd < 0 ? NULL : fdopen(fd, "r"), path, take_line, trace, error);
}

char *clocks_format_offsets(const struct trace *trace)
{
	char *text = memory_string("# By how much each host's wall clock was ahead.\n");

	array_for_each(offset, &trace->alignment.offsets)
		memory_replace(&text,
			       memory_format("%s%s=%" PRId64 "ns" GIVE_OR_TAKE "%" PRIu64 "ns\n",
					     text, offset->host, offset->ahead, offset->error));
	return text;
}

struct host {
	const char *name;
	uint64_t error;
	bool is_adrift;
};

static void judge_hosts(struct trace *trace)
{
	struct alignment *alignment = &trace->alignment;
	AUTO_FREE_MAP MAP(struct host) hosts = { 0 };
	uint64_t worst[2] = { 0 };
	size_t without_offset = 0;

	array_for_each(each, &trace->recordings) {
		const struct recording *recording = *each;
		struct host *host = map_at(&hosts, &recording->host, sizeof(recording->host));

		host->name = recording->host;
		host->error = MAX(host->error, MIN(recording->clock_error, MAX_SPAN));
		host->is_adrift |= !recording->clock_error;
	}
	array_for_each(host, &hosts)
		without_offset += !find_offset(trace, host->name);
	alignment->hosts = (uint32_t)hosts.count;

	/* One host without an offset is that which the others' are measured from. */
	alignment->is_by_offsets = without_offset <= 1;
	array_for_each(host, &hosts) {
		const struct clock_offset *offset = find_offset(trace, host->name);

		if (!offset && alignment->is_by_offsets)
			continue;

		uint64_t error = offset ? offset->error : host->error;

		worst[1] = MAX(worst[1], MIN(worst[0], error));
		worst[0] = MAX(worst[0], error);
		if (!offset && host->is_adrift && !alignment->adrift)
			alignment->adrift = host->name;
	}
	alignment->error = alignment->adrift ? 0 : worst[0] + worst[1];
	array_for_each(offset, &alignment->offsets)
		if (!map_find(&hosts, &offset->host, sizeof(offset->host)))
			trace_add_remark(
				trace,
				"no trace was recorded on '%s', so its clock offset has no "
				"effect; xtrace info lists the hosts",
				offset->host);
}

void clocks_align(struct trace *trace)
{
	uint64_t first = UINT64_MAX;

	trace->realtime = UINT64_MAX;
	array_for_each(each, &trace->recordings) {
		struct recording *recording = *each;
		const struct clock_offset *offset = find_offset(trace, recording->host);

		if (offset && recording->realtime)
			recording->realtime -= (uint64_t)offset->ahead;
		recording->origin = recording->origin ? recording->origin : recording->start;
		first = MIN(first, recording_realtime(recording, recording->origin));
		trace->realtime = MIN(trace->realtime, recording->realtime);
	}
	array_for_each(each, &trace->recordings)
		(*each)->delay = MIN(recording_realtime(*each, (*each)->origin) - first, MAX_SPAN);
	judge_hosts(trace);
}

char *clocks_describe(const struct trace *trace)
{
	const struct alignment *alignment = &trace->alignment;
	const char *offsets = alignment->offsets.count ? " and the offsets that were given" : "";

	if (alignment->hosts < 2)
		return NULL;
	if (alignment->adrift)
		return memory_format("%u hosts are aligned by their wall clocks%s; that of %s was "
				     "not known to be synchronised, so the error is not known, and "
				     "--clock-offset can correct it",
				     alignment->hosts, offsets, alignment->adrift);
	if (!alignment->error)
		return memory_format("%u hosts are aligned by the offsets that were given, and are "
				     "as exact as those",
				     alignment->hosts);
	if (alignment->is_by_offsets)
		return memory_format("%u hosts are aligned by the offsets that were given; by "
				     "their own figures, "
				     "the error is at most %s",
				     alignment->hosts, units_time(alignment->error).text);
	return memory_format("%u hosts are aligned by their wall clocks%s; by their time services' "
			     "own figures, the error is at most %s",
			     alignment->hosts, offsets, units_time(alignment->error).text);
}
