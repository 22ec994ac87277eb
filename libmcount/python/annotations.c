#include "libmcount/python/annotations.h"

#include "libmcount/core/triggers.h"
#include "libmcount/python/resume.h"

handle_t annotations_begin(const struct region_family *family, const char *name)
{
	if (!name || !runtime_start())
		return 0;
	if (triggers_are_watching())
		triggers_meet(regions_handle(family, name));

	struct thread *thread = resume_thread();
	handle_t handle = thread ? regions_handle(family, name) : 0;

	if (handle)
		regions_begin(thread, handle);
	return handle;
}

bool annotations_end(const struct region_family *family, const char *name)
{
	struct thread *thread = name ? resume_thread() : NULL;

	return thread && regions_end(thread, regions_function(family, name));
}

void annotations_mark(const char *text)
{
	struct thread *thread = text ? resume_thread() : NULL;

	if (thread)
		regions_mark(thread, text);
}
