#include "libmcount/features/torch/library.h"

#include <stddef.h>

#include "libmcount/os/lookup.h"
#include "libmcount/os/sys.h"
#include "utils/macros.h"

#define ONE_AS_DOUBLE 0x3ff0000000000000u

/* at::RecordFunctionCallback, which is passed on the stack. */
struct callback {
	void *start;
	void *end;
	uint64_t probability;
	bool scopes[TORCH_SCOPES];
	bool rest[38]; /* whether it needs inputs, outputs and ids, and room for later fields */
};

struct pair {
	void *start;
	void *end;
};

/* at::StepCallbacks: those that a scope would run now. It begins with a c10::SmallVector. */
struct step {
	const struct pair *pairs; /* `inside`, unless there are more than fit */
	uint32_t count;
	uint32_t capacity;
	struct pair inside[32]; /* more than it has, and then its other fields */
};

static struct {
	uint64_t (*add_global)(struct callback callback);
	uint64_t (*add_to_thread)(struct callback callback);
	void (*remove)(uint64_t handle);
	bool (*has_global)(void);
	struct step (*step_of)(uint8_t scope);
	const char *(*name)(const struct torch_record *record);
	bool (*is_async)(const struct torch_record *record);
} at;

static const struct {
	const char *symbol;
	void **function;
} functions[] = {
	{ "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", (void **)&at.add_global },
	{ "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE",
	  (void **)&at.add_to_thread },
	{ "_ZN2at14removeCallbackEm", (void **)&at.remove },
	{ "_ZN2at18hasGlobalCallbacksEv", (void **)&at.has_global },
	{ "_ZN2at16getStepCallbacksENS_11RecordScopeE", (void **)&at.step_of },
	{ "_ZNK2at14RecordFunction4nameEv", (void **)&at.name },
	{ "_ZNK2at14RecordFunction7isAsyncEv", (void **)&at.is_async },
};

enum torch_finding torch_find(const struct link_map *object)
{
	if (!lookup_in(object, functions[0].symbol))
		return TORCH_ABSENT;
	for (size_t i = 0; i < COUNT_OF(functions); i++)
		if (!(*functions[i].function = lookup_in(object, functions[i].symbol)))
			return TORCH_TOO_OLD;
	return TORCH_FOUND;
}

static struct callback callback_of(const struct torch_observer *observer)
{
	struct callback callback = { observer->start, observer->end, ONE_AS_DOUBLE, { 0 }, { 0 } };

	for (unsigned scope = 0; scope < TORCH_SCOPES; scope++)
		callback.scopes[scope] = observer->scopes >> scope & 1;
	return callback;
}

/* Whether the scope would run the observer. With many other tools, this leaks a few bytes. */
static bool would_run(const struct torch_observer *observer, unsigned scope)
{
	struct step step = at.step_of((uint8_t)scope);

	if (step.count > step.capacity || step.count > COUNT_OF(step.inside))
		return false;
	for (uint32_t i = 0; i < step.count && sys_is_readable(step.pairs + i); i++)
		if (step.pairs[i].start == observer->start && step.pairs[i].end == observer->end)
			return true;
	return false;
}

/* The observer is added to this thread alone, so nothing calls it before it has been checked. */
bool torch_understands(const struct torch_observer *observer)
{
	uint64_t handle = at.add_to_thread(callback_of(observer));
	unsigned scopes = 0;

	for (unsigned scope = 0; scope < TORCH_SCOPES; scope++)
		scopes |= (unsigned)would_run(observer, scope) << scope;
	at.remove(handle);
	return scopes == observer->scopes;
}

uint64_t torch_add(const struct torch_observer *observer)
{
	return at.add_global(callback_of(observer));
}

/* PyTorch prints a warning for a handle that the program has cleared away. */
void torch_remove(uint64_t handle)
{
	if (at.has_global())
		at.remove(handle);
}

const char *torch_name(const struct torch_record *record)
{
	return at.name(record);
}

bool torch_is_async(const struct torch_record *record)
{
	return at.is_async(record);
}
