#include "utils/trace/dropped.h"

#include <sys/stat.h>

#include "utils/format/layout.h"

bool dropped_meanwhile(const struct trace *trace)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_EVENTS, trace->directory);
	struct stat opened, named;

	return trace->is_live && fstat(trace->recording->events_fd, &opened) == 0 &&
	       stat(path, &named) == 0 && opened.st_ino != named.st_ino;
}

void dropped_forget_threads(struct trace *trace)
{
	size_t kept = 0;

	trace->recording->origin = 0;
	array_for_each(thread, &trace->threads) {
		if (!thread->process) {
			free(thread->chunks.items);
			free(thread->copied.items);
			continue;
		}
		if (!trace->recording->origin)
			trace->recording->origin = thread->first;
		trace->threads.items[kept++] = *thread;
	}
	trace->threads.count = kept;
	gaps_add_requested(&trace->gaps, DROPPED_REASON);
}
