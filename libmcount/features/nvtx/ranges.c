#include "libmcount/features/nvtx/ranges.h"

#include "libmcount/core/runtime.h"
#include "libmcount/features/nvtx/texts.h"
#include "libmcount/python/annotations.h"
#include "libmcount/python/resume.h"

/* What a push or a pop returns without a tool, in place of the depth. */
#define DEPTH_UNKNOWN (-2)

/* nvtxEventAttributes_t. */
struct attributes {
	uint16_t version;
	uint16_t size;
	uint32_t category_colour_and_payload[7];
	struct nvtx_message message;
};

struct pushed {
	uint32_t function;
	uint64_t stack;
};

/* The key of a started range's family. A pushed one has its stack's. */
#define STARTED 4

/*
 * Each domain has a stack of pushed ranges, and a pop has no name. We keep no such stacks, since
 * the thread's frames have them, and those follow a coroutine or a greenlet. This gives a frame's
 * stack.
 */
static struct address_map stacks = ADDRESS_MAP_EMPTY;

static uint64_t stack_of(uintptr_t domain)
{
	return domain ? domain : STARTED + 1;
}

/* A copy of NVTX that has chosen us does so for all later recordings too. */
static bool is_wanted(void)
{
	return !recording_is_over() && !recording.control->no_frameworks;
}

static handle_t begin(uint64_t key, uintptr_t domain, struct nvtx_message message)
{
	char name[NVTX_TEXT_SIZE];

	if (!is_wanted())
		return 0;
	return annotations_begin(&(struct region_family){ key, NULL },
				 nvtx_spell(name, domain, message));
}

static void note_stack(void *argument)
{
	const struct pushed *pushed = argument;

	if (!process_store(&stacks, pushed->function, pushed->stack))
		process_gap("out of memory; some NVTX ranges do not end", 0);
}

static int push(uintptr_t domain, struct nvtx_message message)
{
	struct pushed pushed = { .stack = stack_of(domain) };

	pushed.function = (uint32_t)begin(pushed.stack, domain, message);
	if (pushed.function && !address_map_get(&stacks, pushed.function))
		runtime_call(note_stack, &pushed);
	return DEPTH_UNKNOWN;
}

static int pop(uintptr_t domain)
{
	struct thread *thread = resume_thread();

	for (uint32_t depth = thread ? thread_depth(thread) : 0; depth; depth--) {
		uint32_t function = thread->frames[depth].function;

		if (address_map_get(&stacks, function) == stack_of(domain)) {
			regions_end(thread, function);
			break;
		}
	}
	return DEPTH_UNKNOWN;
}

/* A range's id is its receipt. */
static uint64_t start(uintptr_t domain, struct nvtx_message message)
{
	handle_t handle = begin(STARTED, domain, message);

	return handle ? regions_receipt(handle) : 0;
}

static void end(uint64_t id)
{
	struct thread *thread = id ? resume_thread() : NULL;

	if (thread && regions_is_own(id)) {
		regions_end(thread, regions_function_in(id));
	} else if (thread) {
		regions_end_elsewhere(id);
		process_gap("an NVTX range was ended by another thread than its own, so its region "
			    "may last too long",
			    0);
	}
}

static void mark(uintptr_t domain, struct nvtx_message message)
{
	char text[NVTX_TEXT_SIZE];

	if (is_wanted())
		annotations_mark(nvtx_spell(text, domain, message));
}

static struct nvtx_message narrow(const void *text)
{
	return (struct nvtx_message){ NVTX_NARROW, { text } };
}

static struct nvtx_message wide(const void *text)
{
	return (struct nvtx_message){ NVTX_WIDE, { text } };
}

static struct nvtx_message message_in(const struct attributes *attributes)
{
	return attributes && attributes->size >= sizeof(*attributes) ? attributes->message
								     : narrow(NULL);
}

/*
 * Defines the five forms of a function. That of the payload extension has its message in a
 * structure of the program's own design, which we do not read. `give` is `return`, or nothing.
 */
#define FORMS(type, give, name)                                                                    \
	static type name##_narrow(const void *text)                                                \
	{                                                                                          \
		give name(0, narrow(text));                                                        \
	}                                                                                          \
	static type name##_wide(const void *text)                                                  \
	{                                                                                          \
		give name(0, wide(text));                                                          \
	}                                                                                          \
	static type name##_described(const struct attributes *attributes)                          \
	{                                                                                          \
		give name(0, message_in(attributes));                                              \
	}                                                                                          \
	static type name##_in(uintptr_t domain, const struct attributes *attributes)               \
	{                                                                                          \
		give name(domain, message_in(attributes));                                         \
	}                                                                                          \
	static type name##_payload(uintptr_t domain)                                               \
	{                                                                                          \
		give name(domain, narrow(NULL));                                                   \
	}

FORMS(void, , mark)
FORMS(uint64_t, return, start)
FORMS(int, return, push)

static int pop_default(void)
{
	return pop(0);
}

static void end_in(uintptr_t domain UNUSED, uint64_t id)
{
	end(id);
}

static uintptr_t domain_narrow(const void *name)
{
	return nvtx_register(narrow(name));
}

static uintptr_t domain_wide(const void *name)
{
	return nvtx_register(wide(name));
}

static uintptr_t string_narrow(uintptr_t domain UNUSED, const void *text)
{
	return nvtx_register(narrow(text));
}

static uintptr_t string_wide(uintptr_t domain UNUSED, const void *text)
{
	return nvtx_register(wide(text));
}

/* Python's nvtx asks once for each domain, so the answer must hold for later recordings too. */
static uint8_t is_enabled(void)
{
	return true;
}

const struct nvtx_function nvtx_functions[] = {
	{ NVTX_CORE, 1, mark_described },
	{ NVTX_CORE, 2, mark_narrow },
	{ NVTX_CORE, 3, mark_wide },
	{ NVTX_CORE, 4, start_described },
	{ NVTX_CORE, 5, start_narrow },
	{ NVTX_CORE, 6, start_wide },
	{ NVTX_CORE, 7, end },
	{ NVTX_CORE, 8, push_described },
	{ NVTX_CORE, 9, push_narrow },
	{ NVTX_CORE, 10, push_wide },
	{ NVTX_CORE, 11, pop_default },

	{ NVTX_DOMAINS, 1, mark_in },
	{ NVTX_DOMAINS, 2, start_in },
	{ NVTX_DOMAINS, 3, end_in },
	{ NVTX_DOMAINS, 4, push_in },
	{ NVTX_DOMAINS, 5, pop },
	{ NVTX_DOMAINS, 10, string_narrow },
	{ NVTX_DOMAINS, 11, string_wide },
	{ NVTX_DOMAINS, 12, domain_narrow },
	{ NVTX_DOMAINS, 13, domain_wide },

	{ NVTX_PAYLOADS, 2, mark_payload },
	{ NVTX_PAYLOADS, 3, push_payload },
	{ NVTX_PAYLOADS, 4, pop },
	{ NVTX_PAYLOADS, 5, start_payload },
	{ NVTX_PAYLOADS, 6, end_in },
	{ NVTX_PAYLOADS, 7, is_enabled },
	{ 0 },
};
