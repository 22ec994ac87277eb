#include "libmcount/features/cython/cython.h"

#include <string.h>

#include "arch/stubs.h"
#include "libmcount/code/cfi.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/sites.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/native/functions.h"

#define MAX_STEPS 48
#define MAX_PLACES 6

/* Every Cython module has this among its constants, stripped or not. */
#define SIGNATURE "cython_runtime"

/* In the maps below, where 0 means that nothing is known yet. */
#define NONE 1

static struct address_map by_function = ADDRESS_MAP_EMPTY; /* its module, if that is Cython's */
static struct address_map by_module = ADDRESS_MAP_EMPTY;   /* the same, by the module's start */
static struct address_map rules = ADDRESS_MAP_EMPTY;	   /* by return address */
static struct address_map known = ADDRESS_MAP_EMPTY;	   /* sites, by `key` below */

struct chain {
	struct thread *thread;
	handle_t callee;
	uint32_t site;
	uintptr_t key;
	size_t count;
	uintptr_t places[MAX_PLACES]; /* innermost first */
};

/* Constants share a segment with code only if that is the first. */
static bool has_signature(const struct dl_phdr_info *object)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    (segment->p_flags == PF_R ||
		     (segment->p_flags == (PF_R | PF_X) && !segment->p_offset)) &&
		    memmem((const void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz,
			   SIGNATURE, sizeof(SIGNATURE)))
			return true;
	}
	return false;
}

static void classify(void *argument)
{
	uint32_t function = *(const uint32_t *)argument;
	const struct module *module = modules_known(functions_module_start(function));
	uint64_t answer = NONE;

	if (module && module != objects_interpreter &&
	    !(answer = address_map_get(&by_module, module->start))) {
		answer = has_signature(&module->object) ? (uintptr_t)module : NONE;
		process_store(&by_module, module->start, answer);
	}
	process_store(&by_function, function, answer);
}

/* NULL unless the function is in a Cython module. */
static const struct module *module_of(uint32_t function)
{
	uint64_t answer = address_map_get(&by_function, function);

	if (unlikely(!answer)) {
		runtime_call(classify, &function);
		answer = address_map_get(&by_function, function);
	}
	return answer == NONE ? NULL : (const struct module *)answer;
}

static void learn_rule(void *ip)
{
	union cfi_rule rule;

	process_store(&rules, (uintptr_t)ip,
		      cfi_find_rule((uintptr_t)ip, &rule) ? rule.word : NONE);
}

static bool step(struct cfi_frame *frame)
{
	uint64_t word = address_map_get(&rules, frame->ip);

	if (unlikely(!word)) {
		runtime_call(learn_rule, (void *)frame->ip);
		word = address_map_get(&rules, frame->ip);
	}
	if (word <= NONE || !cfi_follow((union cfi_rule){ .word = word }, frame, frame))
		return false;
	if (arch_is_stub(frame->ip))
		frame->ip = *arch_stub_target(frame->ip);
	return true;
}

static void log_chain(void *argument)
{
	struct chain *chain = argument;

	for (size_t i = chain->count; i--;) {
		uint32_t place =
			functions_id_at(chain->thread, chain->places[i] - 1, NATIVE_AS_CALL);
		uint32_t site = place ? sites_log(chain->callee, place, 0, chain->site) : 0;

		if (!site)
			return;
		chain->site = site;
	}
	process_store(&known, chain->key, chain->site);
}

__attribute__((noinline)) static uint32_t search(struct chain *chain, const struct module *module,
						 uintptr_t inner_slot, uintptr_t outer_slot)
{
	struct cfi_frame frame = cfi_caller();

	for (int i = 0;
	     i < MAX_STEPS && chain->count < MAX_PLACES && step(&frame) && frame.sp <= outer_slot;
	     i++) {
		if (frame.sp > inner_slot && frame.ip >= module->start && frame.ip < module->end) {
			chain->places[chain->count++] = frame.ip;
			chain->key = sites_key(chain->key, frame.ip, chain->callee);
		}
	}

	uint32_t site = chain->count ? (uint32_t)address_map_get(&known, chain->key) : chain->site;

	if (site)
		return site;
	runtime_call(log_chain, chain);
	return chain->site;
}

uint32_t cython_refine_site(struct thread *thread, handle_t callee, uint32_t site, uintptr_t slot)
{
	const struct frame *top = thread_top(thread, thread_state(thread));
	const struct module *module = thread->stopped ? NULL : module_of(top->function);

	return module ? search(&(struct chain){ thread, callee, site, .key = site }, module, slot,
			       top->position)
		      : site;
}

void cython_forget_range(uintptr_t start, uintptr_t end)
{
	process_erase(&by_function, 0, UINTPTR_MAX);
	process_erase(&known, 0, UINTPTR_MAX);
	process_erase(&by_module, start, end);
	process_erase(&rules, start, end);
}
