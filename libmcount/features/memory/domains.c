#include "libmcount/features/memory/domains.h"

#include "libmcount/cpython/api.h"
#include "libmcount/features/memory/blocks.h"
#include "libmcount/os/lookup.h"

#define NOT_TRACING (-2)

enum domain {
	DOMAIN_RAW,
	DOMAIN_MEM,
	DOMAIN_OBJECT,
	DOMAINS
};

/* PyMemAllocatorEx */
struct allocator {
	void *context;
	void *(*allocate)(void *context, size_t size);
	void *(*allocate_zeroed)(void *context, size_t count, size_t size);
	void *(*reallocate)(void *context, void *old, size_t size);
	void (*release)(void *context, void *block);
};

static struct allocator real[DOMAINS];
static bool is_hooked[DOMAINS];

static void (*get_allocator)(enum domain domain, struct allocator *allocator);
static void (*set_allocator)(enum domain domain, const struct allocator *allocator);

/*
 * A hook has the same context as the allocator beneath it. So a thread that runs while the five
 * words are being replaced may see any mixture of old and new.
 */
#define DEFINE_HOOKS(domain)                                                                       \
	static void *allocate_##domain(void *context, size_t size)                                 \
	{                                                                                          \
		return BLOCKS_ALLOCATE(real[domain].allocate(context, size), size);                \
	}                                                                                          \
	static void *allocate_zeroed_##domain(void *context, size_t count, size_t size)            \
	{                                                                                          \
		return BLOCKS_ALLOCATE(real[domain].allocate_zeroed(context, count, size),         \
				       blocks_product(count, size));                               \
	}                                                                                          \
	static void *reallocate_##domain(void *context, void *old, size_t size)                    \
	{                                                                                          \
		return BLOCKS_REALLOCATE(real[domain].reallocate(context, old, size), old, size);  \
	}                                                                                          \
	static void release_##domain(void *context, void *block)                                   \
	{                                                                                          \
		blocks_remove(block);                                                              \
		real[domain].release(context, block);                                              \
	}

#define HOOKS(domain)                                                                              \
	{                                                                                          \
		NULL, allocate_##domain, allocate_zeroed_##domain, reallocate_##domain,            \
			release_##domain                                                           \
	}

DEFINE_HOOKS(DOMAIN_RAW)
DEFINE_HOOKS(DOMAIN_MEM)
DEFINE_HOOKS(DOMAIN_OBJECT)

static const struct allocator hooks[] = { HOOKS(DOMAIN_RAW), HOOKS(DOMAIN_MEM),
					  HOOKS(DOMAIN_OBJECT) };

static bool is_pythons(const struct allocator *allocator)
{
	struct dl_phdr_info holder;

	return lookup_holder((uintptr_t)allocator->allocate, &holder) &&
	       holder.dlpi_addr == python.object->l_addr;
}

static bool is_tracemalloc(const struct allocator *allocator)
{
	int (*untrack)(unsigned domain, uintptr_t block) =
		python_symbol(python.layout.version == PY(3, 6) ? "_PyTraceMalloc_Untrack"
								: "PyTraceMalloc_Untrack");

	return allocator->context && is_pythons(allocator) && untrack && python.is_initialized() &&
	       untrack(0, 0) != NOT_TRACING;
}

/*
 * tracemalloc's context is the allocator that it calls, and that it puts back when it stops. The
 * hook goes there, or stopping would remove it. Returns that place, or else NULL.
 */
static struct allocator *read_allocator(enum domain domain, struct allocator *allocator)
{
	get_allocator(domain, allocator);

	struct allocator *beneath = is_tracemalloc(allocator) ? allocator->context : NULL;

	if (beneath)
		*allocator = *beneath;
	return beneath;
}

static void write_allocator(enum domain domain, struct allocator *place,
			    const struct allocator *allocator)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (place)
		*place = *allocator;
	else
		set_allocator(domain, allocator);
}

bool domains_hook(void)
{
	get_allocator = python_symbol("PyMem_GetAllocator");
	set_allocator = python_symbol("PyMem_SetAllocator");
	if (!get_allocator || !set_allocator)
		return false;
	for (enum domain domain = 0; domain < DOMAINS; domain++) {
		if (is_hooked[domain])
			continue;

		struct allocator hook = hooks[domain];
		struct allocator *place = read_allocator(domain, &real[domain]);

		hook.context = real[domain].context;
		write_allocator(domain, place, &hook);
		is_hooked[domain] = true;
	}
	return true;
}

void domains_unhook(void)
{
	for (enum domain domain = 0; domain < DOMAINS; domain++) {
		struct allocator current;

		if (!is_hooked[domain])
			continue;

		struct allocator *place = read_allocator(domain, &current);

		if (current.allocate == hooks[domain].allocate) {
			write_allocator(domain, place, &real[domain]);
			is_hooked[domain] = false;
		} else if (!current.context && is_pythons(&current)) {
			process_gap(
				"the program replaced Python's allocators, so --memory lacks its "
				"later objects, and the frees of earlier ones",
				0);
			is_hooked[domain] = false;
		}
	}
}

bool domains_relay(uintptr_t function)
{
	for (const struct allocator *at = real; at < real + DOMAINS; at++)
		if (function == (uintptr_t)at->allocate || function == (uintptr_t)at->reallocate ||
		    function == (uintptr_t)at->allocate_zeroed ||
		    function == (uintptr_t)at->release)
			return true;
	return false;
}
