#include "utils/sampling/stack.h"

#include <sys/uio.h>

#include "arch/patch.h"
#include "arch/stubs.h"
#include "utils/format/search.h"

#define WORD sizeof(uint64_t)

/* How many frames must follow from a return address that was found by a search. */
#define TRIAL_STEPS 12

/* How far above the stack pointer that it was called with a function keeps its return address. */
#define NEAR_SIZE 256

/* How far below its return address a function may have pushed its caller's frame pointer. */
#define SAVED_SIZE 64

/* Bounds the work for one sample: the words that are looked at as return addresses. */
#define MAX_CHECKS 2048

/* A trampoline or a thunk is never further than this from its way to the hook. */
#define HOOK_REACH 128

/* How far above the copy the thread's own memory is read, and how much at a time. */
#define MAX_STACK_SIZE ((uint64_t)64 << 20)
#define BLOCK_SIZE 4096

struct unwinder {
	struct tasks *tasks;
	struct task_image *image;
	const char *copy;
	uint64_t start; /* the address of the copy's first byte */
	size_t size;
	unsigned checks;

	/* For frames above the copy. They are read a moment later, and so may be gone. */
	bool has_overrun; /* in the last step */
	uint64_t block_start;
	char block[BLOCK_SIZE];
};

struct position {
	struct registers registers;
	bool is_in_call; /* the instruction pointer is a return address */
};

static bool read_process(const struct task_image *image, uint64_t address, void *data, size_t size)
{
	return process_vm_readv((pid_t)image->pid, &(struct iovec){ data, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

static bool read_copy(const struct unwinder *unwinder, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - unwinder->start;

	if (offset >= unwinder->size || unwinder->size - offset < WORD)
		return false;
	memcpy(word, unwinder->copy + offset, WORD);
	return true;
}

static bool read_word(void *context, uint64_t address, uint64_t *word)
{
	struct unwinder *unwinder = context;
	uint64_t block = address - address % BLOCK_SIZE;

	if (read_copy(unwinder, address, word))
		return true;
	if (address - unwinder->start > MAX_STACK_SIZE || address % WORD)
		return false;
	unwinder->has_overrun = true;
	if (block != unwinder->block_start)
		unwinder->block_start =
			read_process(unwinder->image, block, unwinder->block, BLOCK_SIZE) ? block
											  : 0;
	if (unwinder->block_start)
		memcpy(word, unwinder->block + (address - block), WORD);
	return unwinder->block_start;
}

/* Without a name or a role, if there is no code. */
static struct place place_at(struct unwinder *unwinder, uint64_t address)
{
	const struct code_range *range = tasks_code_at(unwinder->image, address);

	return range ? tasks_place(unwinder->tasks, unwinder->image, range, address)
		     : (struct place){ 0 };
}

static struct place place_of(struct unwinder *unwinder, const struct position *position)
{
	return place_at(unwinder,
			position->registers.values[ARCH_UNWIND_IP] - position->is_in_call);
}

static bool read_code(const struct unwinder *unwinder, uint64_t address, void *data, size_t size)
{
	const struct code_range *range = tasks_code_at(unwinder->image, address);

	return range && range->object &&
	       object_read(range->object, address - range->bias, data, size);
}

static enum step step_by_rules(struct unwinder *unwinder, struct place place,
			       struct position *position)
{
	const struct unwind_memory memory = { read_word, unwinder };
	uint8_t code[ARCH_SIGNAL_RETURN_SIZE];

	unwinder->has_overrun = false;
	if (ARCH_HAS_LINK_REGISTER && !place.rules &&
	    read_code(unwinder, position->registers.values[ARCH_UNWIND_IP], code, sizeof(code)) &&
	    unwind_past_signal(code, &memory, &position->registers, &position->is_in_call))
		return STEP_TAKEN;
	return unwind_step(place.rules, &memory, &position->registers, &position->is_in_call);
}

/* The runtime's other data is in its range too, but only the stubs' pages are executable. */
static bool is_stub(const struct task_image *image, uint64_t address)
{
	return search_range(image->code.items, image->code.count, address) &&
	       (address % ARCH_STUB_SIZE == 0 || address % ARCH_STUB_SIZE == ARCH_STUB_PAIRED);
}

/* Only one in a binary can be told. `*callee` is 0 unless the call is direct. */
static bool is_return_address(struct unwinder *unwinder, uint64_t address, uint64_t *callee)
{
	const struct code_range *range = tasks_code_at(unwinder->image, address);
	uint8_t before[ARCH_CALL_SIZE];

	*callee = 0;
	if (!range || !range->object || ++unwinder->checks > MAX_CHECKS)
		return false;
	if (read_code(unwinder, address - sizeof(before), before, sizeof(before)))
		return arch_ends_in_call(before, address, callee);
	return range == &unwinder->image->runtime && is_stub(unwinder->image, address);
}

/* Whether the next frames all have a return address, or lead to an end. */
static bool leads_on(struct unwinder *unwinder, struct position trial)
{
	uint64_t callee;

	for (int i = 0; i < TRIAL_STEPS; i++) {
		struct place place = place_of(unwinder, &trial);

		if (place.role == CODE_STUB || place.is_root || (i && place.role == CODE_EVALUATOR))
			return true;
		if (!place.rules)
			return i > 0;

		enum step result = step_by_rules(unwinder, place, &trial);
		uint64_t address = trial.registers.values[ARCH_UNWIND_IP];
		const struct code_range *range = tasks_code_at(unwinder->image, address);

		if (result == STEP_TAKEN && range && !range->object && !unwinder->has_overrun)
			return true;
		if (result != STEP_TAKEN || !is_return_address(unwinder, address, &callee))
			return i > 0 && unwinder->has_overrun;
	}
	return true;
}

/* A direct call of a function that has unwind rules was not the call of code that has none. */
static bool may_lack_rules(struct unwinder *unwinder, uint64_t callee, bool from_jit)
{
	uint8_t code[ARCH_RELAY_SIZE];

	return !callee || (!from_jit && read_code(unwinder, callee, code, sizeof(code)) &&
			   (arch_is_relay(code) || !place_at(unwinder, callee).rules));
}

/* A return address that is part of a frame record has the caller's frame pointer before it. */
static bool return_by_record(struct unwinder *unwinder, struct position *position,
			     struct position caller, uint64_t slot)
{
	uint64_t saved;

	if (!read_word(unwinder, slot - ARCH_RECORD_RETURN, &saved) ||
	    saved - slot > MAX_STACK_SIZE)
		return false;
	registers_set(&caller.registers, ARCH_UNWIND_FP, saved);
	if (!leads_on(unwinder, caller))
		return false;
	*position = caller;
	return true;
}

/* The caller's frame pointer is still in its register, or was pushed just after the call. */
static bool return_through(struct unwinder *unwinder, struct position *position, uint64_t slot,
			   uint64_t address)
{
	struct position caller = { position->registers, true };
	uint64_t saved;

	registers_return(&caller.registers, address, slot + ARCH_RETURN_SIZE);
	if (ARCH_HAS_LINK_REGISTER && return_by_record(unwinder, position, caller, slot))
		return true;
	caller.registers.known |= REGISTER_BIT(ARCH_UNWIND_SP);
	for (uint64_t at = slot; at >= slot - SAVED_SIZE; at -= WORD) {
		if (at < slot &&
		    (!read_word(unwinder, at, &saved) || saved - slot > MAX_STACK_SIZE))
			continue;
		if (at < slot)
			registers_set(&caller.registers, ARCH_UNWIND_FP, saved);
		if (leads_on(unwinder, caller)) {
			*position = caller;
			return true;
		}
	}
	return false;
}

static bool search_from(struct unwinder *unwinder, struct position *position, uint64_t start,
			uint64_t size, bool from_jit)
{
	uint64_t address, callee;

	for (uint64_t slot = start; slot - start < size && read_word(unwinder, slot, &address);
	     slot += WORD)
		if (is_return_address(unwinder, arch_strip(address), &callee) &&
		    may_lack_rules(unwinder, callee, from_jit) &&
		    return_through(unwinder, position, slot, arch_strip(address)))
			return true;
	return false;
}

/* The lowest address above this one that is in a register which calls keep, or 0. */
static uint64_t next_kept_address(const struct registers *registers, uint64_t above)
{
	uint64_t lowest = 0;

	for (unsigned number = 0; number < ARCH_REGISTERS; number++) {
		uint64_t value = registers->values[number];

		if ((ARCH_CALLEE_SAVED & registers->known) >> number & 1 && value % WORD == 0 &&
		    value > above && (!lowest || value < lowest))
			lowest = value;
	}
	return lowest;
}

/*
 * A function that calls none has its return address in the link register. Its caller's frame is
 * found by the frame pointer, or else is near a stack pointer that some register has.
 */
static bool step_by_link(struct unwinder *unwinder, struct position *position, bool from_jit)
{
	const struct registers *registers = &position->registers;
	uint64_t link = registers->values[ARCH_UNWIND_LINK], address = arch_strip(link);
	uint64_t top = registers->values[ARCH_UNWIND_SP], callee, recorded;
	struct position caller = { *registers, true };

	if (position->is_in_call || !is_return_address(unwinder, address, &callee) ||
	    !may_lack_rules(unwinder, callee, from_jit))
		return false;
	registers_return(&caller.registers, address, top);

	uint64_t slot = registers->values[ARCH_UNWIND_FP] + ARCH_RECORD_RETURN;

	if (read_copy(unwinder, slot, &recorded) && recorded == link)
		return return_by_record(unwinder, position, caller, slot);

	bool is_found = leads_on(unwinder, caller);

	for (uint64_t at = top; !is_found && at; at = next_kept_address(registers, at)) {
		for (uint64_t size = 0; !is_found && size <= NEAR_SIZE; size += 2 * WORD) {
			registers_set(&caller.registers, ARCH_UNWIND_SP, at + size);
			is_found = leads_on(unwinder, caller);
		}
	}
	if (is_found)
		*position = caller;
	return is_found;
}

/*
 * For code without rules: the first return address that leads on. A large frame may hold old ones,
 * but its function usually keeps the stack pointer that it began with in a register.
 */
static bool step_by_search(struct unwinder *unwinder, struct position *position, bool from_jit)
{
	uint64_t top = position->registers.values[ARCH_UNWIND_SP] & -WORD;

	if (ARCH_HAS_LINK_REGISTER && step_by_link(unwinder, position, from_jit))
		return true;
	for (uint64_t at = top; at; at = next_kept_address(&position->registers, at))
		if (search_from(unwinder, position, at, NEAR_SIZE, from_jit))
			return true;
	return top - unwinder->start < unwinder->size &&
	       search_from(unwinder, position, top, unwinder->size - (top - unwinder->start),
			   from_jit);
}

/* Only from one compiled-on-the-fly function to another, which no search could find. */
static bool step_by_frame_pointer(struct unwinder *unwinder, struct position *position)
{
	struct registers *registers = &position->registers;
	uint64_t base = registers->values[ARCH_UNWIND_FP], next, address;

	if (!registers_have(registers, ARCH_UNWIND_FP) || base % WORD ||
	    base < registers->values[ARCH_UNWIND_SP] || !read_copy(unwinder, base, &next) ||
	    !read_copy(unwinder, base + ARCH_RECORD_RETURN, &address))
		return false;

	const struct code_range *range = tasks_code_at(unwinder->image, arch_strip(address));

	if (!range || range->object)
		return false;
	registers_return(registers, arch_strip(address), base + ARCH_RECORD_SIZE);
	registers_set(registers, ARCH_UNWIND_FP, next);
	position->is_in_call = true;
	return true;
}

static bool is_jit(struct place place)
{
	return place.name && place.name->naming == STACK_NAMED_AS_JIT;
}

/*
 * Above the copy, a later call may have put its own return address in the slot. So a direct call
 * must be one of this function. The interpreter makes many tail calls, and its frames are left out.
 */
static bool may_have_called(struct unwinder *unwinder, uint64_t address, struct place place)
{
	uint8_t code[ARCH_RELAY_SIZE];
	uint64_t callee;

	return is_return_address(unwinder, address, &callee) &&
	       (!callee || place.role == CODE_INTERPRETER ||
		(read_code(unwinder, callee, code, sizeof(code)) &&
		 (arch_is_relay(code) || place_at(unwinder, callee).name == place.name)));
}

/* Hand-written code may also have rules that are wrong. */
static enum step step(struct unwinder *unwinder, struct place place, struct position *position)
{
	struct position caller = *position;
	enum step result = step_by_rules(unwinder, place, &caller);
	uint64_t address = caller.registers.values[ARCH_UNWIND_IP];

	if (place.is_root ||
	    (result == STEP_OUTERMOST && position->is_in_call && !unwinder->has_overrun))
		return STEP_OUTERMOST;
	if (result == STEP_TAKEN &&
	    (unwinder->has_overrun ? may_have_called(unwinder, address, place)
				   : tasks_code_at(unwinder->image, address) != NULL)) {
		*position = caller;
		return STEP_TAKEN;
	}
	if (unwinder->has_overrun)
		return STEP_FAILED;
	if (is_jit(place) && step_by_frame_pointer(unwinder, position))
		return STEP_TAKEN;
	return step_by_search(unwinder, position, is_jit(place)) ? STEP_TAKEN : STEP_FAILED;
}

/* The runtime's trampolines, thunks and detours are in plain memory, as a compiler's code is. */
static bool is_our_code(const struct task_image *image, uint64_t address)
{
	uint8_t code[2 * HOOK_REACH] = { 0 };

	if (!image->runtime.object)
		return false;

	/* Either half may reach past the mapping. */
	read_process(image, address - HOOK_REACH, code, HOOK_REACH);
	read_process(image, address, code + HOOK_REACH, HOOK_REACH);
	return memmem(code, sizeof(code), ARCH_HOOK_CODE, sizeof(ARCH_HOOK_CODE) - 1) ||
	       tasks_code_at(image, arch_far_jump_target(code + HOOK_REACH)) == &image->runtime;
}

static bool is_our_work(const struct unwinder *unwinder, struct place place,
			const struct position *position, bool is_innermost)
{
	if (!is_innermost)
		return place.role == CODE_SLOW_PATH;
	if (is_jit(place))
		return is_our_code(unwinder->image, position->registers.values[ARCH_UNWIND_IP]);
	return place.role >= CODE_RUNTIME;
}

static void add_function(struct stack *stack, struct place place)
{
	bool is_same_jit = is_jit(place) && stack->functions.count &&
			   *array_last(&stack->functions) == place.name;

	if (place.name && place.role != CODE_RUNTIME && !is_same_jit)
		*array_add(&stack->functions) = place.name;
}

/* Returns how many of the functions to keep: the outermost that are the interpreter's go. */
static size_t collect(struct unwinder *unwinder, struct position position, struct stack *stack)
{
	size_t kept = 0;

	for (size_t depth = 0; depth < STACK_SAMPLE_MAX_DEPTH; depth++) {
		struct place place = place_of(unwinder, &position);

		if (is_our_work(unwinder, place, &position, !depth)) {
			stack->flags = STACK_ENDS_AT_FRAME | STACK_IN_RUNTIME;
			return 0;
		}
		if (place.role == CODE_STUB || place.role == CODE_EVALUATOR) {
			stack->flags = STACK_ENDS_AT_FRAME;
			break;
		}
		add_function(stack, place);
		if (place.role == CODE_OTHER)
			kept = stack->functions.count;

		enum step result = step(unwinder, place, &position);

		if (result == STEP_OUTERMOST)
			stack->flags = STACK_ENDS_AT_ROOT;
		if (result != STEP_TAKEN)
			break;
	}
	return kept;
}

void stack_unwind(struct tasks *tasks, struct task_image *image, const struct feed_event *sample,
		  struct stack *stack)
{
	const struct registers *registers = &sample->sample.registers;
	struct unwinder unwinder = { .tasks = tasks,
				     .image = image,
				     .copy = sample->bytes,
				     .start = registers->values[ARCH_UNWIND_SP],
				     .size = sample->size };

	stack->functions.count = 0;
	stack->flags = STACK_IS_CUT_OFF;
	if (registers->known)
		stack->functions.count =
			collect(&unwinder, (struct position){ *registers, false }, stack);
	if (sample->sample.in_kernel)
		stack->flags |= STACK_IN_KERNEL;
}
