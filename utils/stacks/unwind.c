#include "utils/stacks/unwind.h"

#include <sys/param.h>

#include "arch/stubs.h"

#define MAX_FRAMES (1u << 16)
#define STEP_COST 64

/* How much stack is searched for a frame pointer, and for a better one after the first. */
#define SEARCHED_SIZE (256u << 10)
#define SEARCHED_FURTHER (16u << 10)

#define TRIAL_STEPS 8

/* The most that the registers which a function saves take, with their alignment. */
#define SAVED_SIZE 64

struct position {
	struct registers registers;
	bool is_in_call; /* the instruction pointer is a return address */
	bool is_guessed; /* at this frame or an earlier one */
};

static uint64_t address_of(const struct position *position)
{
	return position->registers.values[ARCH_UNWIND_IP] - position->is_in_call;
}

/* Malloc'd, or NULL. */
static Dwarf_Frame *rules_at(struct images *images, uint64_t address)
{
	struct image *image = images_at(images, address);
	struct binary *binary = image ? images_binary(images, image) : NULL;

	return binary ? binary_unwind_rules(binary, address - image->bias) : NULL;
}

static bool read_word(void *target, uint64_t address, uint64_t *word)
{
	return target_read(target, address, word, sizeof(*word));
}

static bool is_code(const struct images *images, uint64_t address)
{
	const struct mapping *mapping = images_mapping_at(images, address);

	return mapping && mapping->is_code;
}

/* xtrace's return stubs are code among a binary's data. */
static uint64_t past_stub(struct images *images, uint64_t address)
{
	const struct image *image = images_at(images, address);

	return image && address >= image->data && is_code(images, address)
		       ? target_word(images->target, (uintptr_t)arch_stub_target(address))
		       : address;
}

/* With a link register, a stub has no frame, and the return from a signal may have no rules. */
static bool step_by_code(struct images *images, struct position *position)
{
	uint64_t *address = &position->registers.values[ARCH_UNWIND_IP];
	uint64_t target = past_stub(images, *address);
	uint8_t code[ARCH_SIGNAL_RETURN_SIZE];

	if (target != *address) {
		*address = target;
		position->is_in_call = true;
		return true;
	}
	return target_read(images->target, *address, code, sizeof(code)) &&
	       unwind_past_signal(code, &(struct unwind_memory){ read_word, images->target },
				  &position->registers, &position->is_in_call);
}

static enum step step_by_rules(struct images *images, struct position *position)
{
	if (ARCH_HAS_LINK_REGISTER && step_by_code(images, position))
		return STEP_TAKEN;

	AUTO_FREE Dwarf_Frame *rules = rules_at(images, address_of(position));

	if (rules && !target_spend(images->target, STEP_COST))
		return STEP_FAILED;
	return unwind_step(rules, &(struct unwind_memory){ read_word, images->target },
			   &position->registers, &position->is_in_call);
}

static bool ends_signal_handler(struct images *images, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *rules = rules_at(images, address - 1);
	uint8_t code[ARCH_SIGNAL_RETURN_SIZE];
	bool is_signal;

	return (dwarf_frame_info(rules, NULL, NULL, &is_signal) >= 0 && is_signal) ||
	       (target_read(images->target, address, code, sizeof(code)) &&
		arch_interrupted_registers(code));
}

/* `*callee` is 0 if the call is indirect. */
static bool is_return_address(struct images *images, uint64_t address, uint64_t *callee)
{
	uint8_t before[ARCH_CALL_SIZE];

	*callee = 0;
	address = past_stub(images, arch_strip(address));
	return is_code(images, address) &&
	       ((target_read(images->target, address - sizeof(before), before, sizeof(before)) &&
		 arch_ends_in_call(before, address, callee)) ||
		ends_signal_handler(images, address));
}

/* Whether, with this frame pointer, the next few frames all have a return address. */
static bool leads_on(struct images *images, struct position trial, uint64_t frame_pointer)
{
	enum step result = STEP_TAKEN;
	uint64_t callee;

	registers_set(&trial.registers, ARCH_UNWIND_FP, frame_pointer);
	for (int i = 0; i < TRIAL_STEPS && (result = step_by_rules(images, &trial)) == STEP_TAKEN;
	     i++)
		if (trial.is_in_call &&
		    !is_return_address(images, trial.registers.values[ARCH_UNWIND_IP], &callee))
			return false;
	return result != STEP_FAILED;
}

/*
 * /proc does not give a blocked thread's frame pointer. It points at the first return address above
 * the function's locals. Those may hold old return addresses, and alloca() hides their size, so a
 * call of this very function is preferred to a direct call of another. Returns 0 if there is none.
 */
static uint64_t search_for_frame_pointer(struct images *images, struct position *position)
{
	uint64_t function = images_function_start(images, address_of(position));
	uint8_t prologue[ARCH_PROLOGUE_SIZE];
	size_t size = MIN(sizeof(prologue), address_of(position) - function);
	uint64_t start = position->registers.values[ARCH_UNWIND_SP], found = 0, callee, address;

	if (function && target_read(images->target, function, prologue, size))
		start += arch_locals_size(prologue, size);
	for (uint64_t at = start, end = start + SEARCHED_SIZE;
	     at < end &&
	     target_read(images->target, at + ARCH_RECORD_RETURN, &address, sizeof(address));
	     at += sizeof(address)) {
		if (!is_return_address(images, address, &callee) ||
		    !leads_on(images, *position, at))
			continue;
		if (function && callee == function)
			return at;
		if (!found) {
			found = at;
			end = callee ? at + SEARCHED_FURTHER : at;
		}
	}
	position->is_guessed |= found - start > SAVED_SIZE;
	return found;
}

static bool return_to(struct images *images, struct position *position, uint64_t address,
		      uint64_t stack_pointer)
{
	uint64_t callee;

	if (!is_return_address(images, address, &callee))
		return false;
	registers_return(&position->registers, arch_strip(address), stack_pointer);
	position->is_in_call = true;
	return true;
}

/* For code that has made no frame of its own. */
static bool return_at_once(struct images *images, struct position *position)
{
	const struct registers *registers = &position->registers;
	uint64_t top = registers->values[ARCH_UNWIND_SP], recorded = 0;

	if (!ARCH_HAS_LINK_REGISTER)
		return return_to(images, position, target_word(images->target, top),
				 top + ARCH_RETURN_SIZE);

	uint64_t link = registers->values[ARCH_UNWIND_LINK];

	/* If the frame record has the same address, that record is the code's own. */
	read_word(images->target, registers->values[ARCH_UNWIND_FP] + ARCH_RECORD_RETURN,
		  &recorded);
	return registers_have(registers, ARCH_UNWIND_LINK) && recorded != link &&
	       return_to(images, position, link, top);
}

/* Code that a compiler makes at run time may be without a frame, or have a frame pointer. */
static bool step_without_rules(struct images *images, struct position *position)
{
	struct registers *registers = &position->registers;
	uint64_t top = registers->values[ARCH_UNWIND_SP], base = registers->values[ARCH_UNWIND_FP];

	if (!position->is_in_call && return_at_once(images, position))
		return true;
	if (!registers_have(registers, ARCH_UNWIND_FP) || base < top ||
	    !return_to(images, position, target_word(images->target, base + ARCH_RECORD_RETURN),
		       base + ARCH_RECORD_SIZE))
		return false;
	registers->known &= ~ARCH_CALLEE_SAVED;
	registers_set(registers, ARCH_UNWIND_FP, target_word(images->target, base));
	return true;
}

static enum step step(struct images *images, struct position *position)
{
	struct registers *registers = &position->registers;
	enum step result = step_by_rules(images, position);

	if (result == STEP_NO_BASE && !registers_have(registers, ARCH_UNWIND_SP)) {
		registers->known |= REGISTER_BIT(ARCH_UNWIND_SP);
		position->is_guessed = true;
		result = step_by_rules(images, position);
	}
	if (result == STEP_NO_BASE && !registers_have(registers, ARCH_UNWIND_FP)) {
		registers_set(registers, ARCH_UNWIND_FP,
			      search_for_frame_pointer(images, position));
		result = step_by_rules(images, position);
	}
	return result == STEP_NO_RULES && step_without_rules(images, position) ? STEP_TAKEN
									       : result;
}

enum unwound unwind_thread(struct images *images, const struct registers *registers,
			   native_frames *frames)
{
	struct position position = { .registers = *registers };
	enum step result = STEP_TAKEN;

	while (result == STEP_TAKEN && frames->count < MAX_FRAMES) {
		struct native_frame *frame = array_add(frames);

		frame->address = address_of(&position);
		frame->start = position.registers.values[ARCH_UNWIND_SP];
		result = step(images, &position);
		if (result == STEP_TAKEN)
			frame->end = position.registers.values[ARCH_UNWIND_SP];
	}
	return result != STEP_OUTERMOST ? UNWOUND_IN_PART
	       : position.is_guessed	? UNWOUND_BY_GUESS
					: UNWOUND_WHOLLY;
}
