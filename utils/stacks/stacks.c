#include "utils/stacks/stacks.h"

const char *stacks_keep(struct stacks *stacks, char *text)
{
	const char *kept = intern_string(&stacks->strings, memory_check(text));

	free(text);
	return kept;
}

void stacks_free(struct stacks *stacks)
{
	array_for_each(thread, &stacks->threads)
		free(thread->frames.items);
	array_for_each(task, &stacks->tasks) {
		free(task->frames.items);
		free(task->awaits.items);
	}
	free(stacks->threads.items);
	free(stacks->tasks.items);
	free(stacks->lacks.items);
	intern_free(&stacks->strings);
}
