#include "arch/helper/sweep.h"

#include "arch/helper/form.h"

#define ALL_REGISTERS 0x7fffffffu
#define KEPT_REGISTERS (ALL_REGISTERS >> A64_FIRST_KEPT << A64_FIRST_KEPT)
#define SCRATCH_REGISTERS (1u << A64_IP0 | 1u << A64_IP1)

/* The general registers that an instruction uses, as bits. It may use more than is known. */
struct use {
	uint32_t read;
	uint32_t written;
	uint32_t stored;
	bool is_on_stack;
};

static struct use memory_use(uint32_t word)
{
	bool is_pair = (word & 0x38000000) == 0x28000000, is_vector = a64_bits(word, 26, 1);
	bool is_load = a64_bits(word, 22, 1), is_store = !is_load && (is_pair || !(word >> 23 & 1));
	uint32_t data =
		is_vector ? 0 : 1u << a64_rd(word) | (uint32_t)is_pair << a64_bits(word, 10, 5);

	return (struct use){
		.read = 1u << a64_rn(word) | (is_store ? data : 0),
		.written = is_load ? data : 0,
		.stored = is_store ? data : 0,
		.is_on_stack = a64_rn(word) == A64_SP || a64_rn(word) == A64_FP,
	};
}

static struct use use_of(enum form form, uint32_t word)
{
	uint32_t rd = 1u << a64_rd(word), rn = 1u << a64_rn(word);

	if (form == FORM_BR || form == FORM_BLR)
		return (struct use){ .read = rn };
	if (form != FORM_OTHER)
		return (struct use){ .written = form == FORM_ADR || form == FORM_ADRP ? rd : 0 };
	if ((word & 0x0a000000) == 0x08000000)
		return memory_use(word);

	/* Arithmetic with a number, which a wide move has in place of a source. */
	if ((word & 0x1c000000) == 0x10000000)
		return (struct use){ .read = a64_bits(word, 23, 3) == 5 ? 0 : rn, .written = rd };

	/* Arithmetic on registers, but for ccmp, which has numbers in their fields. */
	if ((word & 0x0e000000) == 0x0a000000 && (word & 0x1fe00000) != 0x1a400000)
		return (struct use){ .read = rn | 1u << a64_bits(word, 16, 5), .written = rd };
	return (struct use){ 0 };
}

static void carry(struct arch_sweep *sweep, unsigned place, uint64_t page)
{
	for (size_t i = 0; i < sweep->carried_count; i++)
		if (sweep->carried[i].address == page && sweep->carried[i].place == place)
			return;
	if (sweep->carried_count < SWEEP_MAX_CARRIED)
		sweep->carried[sweep->carried_count++] =
			(struct sweep_register){ HOLDS_PAGE, place, page };
}

static void carry_registers(struct arch_sweep *sweep, uint32_t which)
{
	for (uint32_t bits = sweep->fresh & which; bits; bits &= bits - 1) {
		unsigned number = (unsigned)__builtin_ctz(bits);

		carry(sweep, number, sweep->registers[number].address);
	}
	sweep->fresh &= ~which;
}

/* What follows a jump is reached from elsewhere. So may be what follows a call. */
static void begin_run(struct arch_sweep *sweep)
{
	for (unsigned number = 0; number < A64_SP; number++)
		sweep->registers[number] = (struct sweep_register){ HOLDS_CARRIED, number, 0 };
	sweep->fresh = 0;
	sweep->untouched = 0;
}

static struct sweep_register result_of(const struct arch_sweep *sweep, enum form form,
				       uint32_t word, struct use use)
{
	const struct sweep_register *source = &sweep->registers[a64_rn(word)];
	uint64_t target = form_target(form, word, sweep->address);

	/* A linker may turn an adrp into an adr. */
	if (form == FORM_ADRP || (form == FORM_ADR && target % A64_PAGE == 0))
		return (struct sweep_register){ HOLDS_PAGE, 0, target };
	if (a64_is_ldr(word) && source->holds == HOLDS_PAGE)
		return (struct sweep_register){ HOLDS_POINTER, 0,
						source->address + a64_offset(word) };
	if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
		return sweep->registers[a64_bits(word, 16, 5)];
	return (struct sweep_register){ use.is_on_stack ? HOLDS_CARRIED : HOLDS_OTHER, A64_SP, 0 };
}

static void move_data(struct arch_sweep *sweep, enum form form, uint32_t word, struct use use)
{
	struct sweep_register result = result_of(sweep, form, word, use);
	uint32_t written = use.written & ALL_REGISTERS;

	for (uint32_t bits = use.is_on_stack ? use.stored : 0; bits; bits &= bits - 1)
		if (sweep->registers[__builtin_ctz(bits)].holds == HOLDS_PAGE)
			carry(sweep, A64_SP, sweep->registers[__builtin_ctz(bits)].address);
	for (uint32_t bits = written; bits; bits &= bits - 1)
		sweep->registers[__builtin_ctz(bits)] = result;
	sweep->fresh = (sweep->fresh & ~written) | (result.holds == HOLDS_PAGE ? written : 0);
}

static void step(struct arch_sweep *sweep, enum form form, uint32_t word, struct use use)
{
	/* Whatever else has a register in its first field is taken to write it. */
	sweep->untouched &= ~(use.read | use.written | 1u << a64_rd(word));
	if (use.written || use.stored)
		move_data(sweep, form, word, use);
	if (form == FORM_B || form == FORM_BR || form == FORM_CONDITIONAL)
		carry_registers(sweep, ALL_REGISTERS);
	else if (form == FORM_BL || form == FORM_BLR)
		carry_registers(sweep, KEPT_REGISTERS);
	if (form >= FORM_B && form != FORM_CONDITIONAL)
		begin_run(sweep);
	sweep->at += A64_SIZE;
	sweep->address += A64_SIZE;
}

static bool has_instruction(const struct arch_sweep *sweep)
{
	return sweep->end - sweep->at >= A64_SIZE && sweep->address % A64_SIZE == 0;
}

static void go_to_start(struct arch_sweep *sweep, const uint8_t *code, uint64_t address)
{
	sweep->at = code;
	sweep->address = address;
	sweep->next_carried = 0;
	begin_run(sweep);
	sweep->untouched = SCRATCH_REGISTERS;
}

/* A page may be carried backwards, so a first pass lists them all. */
void arch_sweep_begin(struct arch_sweep *sweep, const uint8_t *code, size_t size,
		      size_t available __attribute__((unused)), uint64_t address)
{
	sweep->end = code + size;
	sweep->carried_count = 0;
	for (go_to_start(sweep, code, address); has_instruction(sweep);) {
		uint32_t word = a64_read(sweep->at);
		enum form form = form_of(word);

		step(sweep, form, word, use_of(form, word));
	}
	go_to_start(sweep, code, address);
}

/* The next page that an add may be completing, or NULL. */
static const struct sweep_register *next_page(struct arch_sweep *sweep, uint32_t word)
{
	const struct sweep_register *source = &sweep->registers[a64_rn(word)];

	if (source->holds == HOLDS_PAGE)
		return sweep->next_carried++ ? NULL : source;
	while (source->holds == HOLDS_CARRIED && sweep->next_carried < sweep->carried_count)
		if (sweep->carried[sweep->next_carried++].place == source->place)
			return &sweep->carried[sweep->next_carried - 1];
	return NULL;
}

/* An add is reported once for each address that it may give, and only then passed. */
static struct arch_instruction take(struct arch_sweep *sweep)
{
	uint32_t word = a64_read(sweep->at);
	const struct sweep_register *page = a64_is_add(word) ? next_page(sweep, word) : NULL;

	if (page)
		return (struct arch_instruction){ sweep->address, page->address + a64_offset(word),
						  ARCH_ADDRESS, A64_SIZE };

	enum form form = form_of(word);
	struct use use = use_of(form, word);
	struct arch_instruction instruction = form_describe(form, word, sweep->address);
	const struct sweep_register *source = &sweep->registers[a64_rn(word)];

	if ((form == FORM_BR || form == FORM_BLR) && source->holds == HOLDS_POINTER)
		instruction.target = source->address;
	if (use.read & sweep->untouched)
		instruction.flow = ARCH_READS_SCRATCH;
	sweep->next_carried = 0;
	step(sweep, form, word, use);
	return instruction;
}

size_t arch_sweep_next(struct arch_sweep *sweep, struct arch_instruction found[ARCH_SWEEP_BATCH])
{
	size_t count = 0;

	while (count < ARCH_SWEEP_BATCH && sweep->at < sweep->end) {
		if (has_instruction(sweep)) {
			found[count] = take(sweep);
		} else {
			found[count] = arch_decode(sweep->at, 0, sweep->address++);
			sweep->at++;
		}
		count += found[count].flow != ARCH_PLAIN;
	}
	return count;
}
