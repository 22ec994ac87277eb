#include "utils/trace/gaps.h"

#include <stdarg.h>
#include <stdio.h>

#include "utils/trace/trace.h"

void gaps_put(struct gaps *gaps, struct gap gap)
{
	gap.reason = intern_string(&gaps->reasons, gap.reason);

	const uintptr_t key[] = { (uintptr_t)gap.reason, (uintptr_t)gap.process.id,
				  gap.process.number };

	if (intern_add_new(&gaps->keys, key, sizeof(key)))
		*array_add(gaps) = gap;
}

void gaps_add_requested(struct gaps *gaps, const char *reason)
{
	gaps_put(gaps, (struct gap){ .reason = reason, .requested = true });
}

void gaps_add(struct gaps *gaps, const struct thread *thread, const char *format, ...)
{
	char reason[512];
	struct gap gap = { .reason = reason };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	if (thread && thread->of_process.number)
		gap.process = thread->of_process;
	else if (thread)
		gap.process = (struct actor){ .number = thread->identity.process,
					      .id = thread->identity.pid };
	gaps_put(gaps, gap);
}

void gaps_move(struct gaps *into, struct gaps *from)
{
	array_for_each(gap, from)
		gaps_put(into, *gap);
	gaps_free(from);
}

void gaps_free(struct gaps *gaps)
{
	free(gaps->items);
	intern_free(&gaps->keys);
	intern_free(&gaps->reasons);
	*gaps = (struct gaps){ 0 };
}
