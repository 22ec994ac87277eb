#include "arch/helper/sweep.h"

#include <emmintrin.h>
#include <endian.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "arch/helper/shape.h"
#include "utils/macros.h"

/* How many shapes are looked through at once. */
#define GROUP 64

/*
 * Taking an instruction apart is slow, as the CPU cannot predict its branches. So a sweep remembers
 * shapes. Most instructions are a lead of prefixes and escapes, and then two bytes that settle the
 * shape. Each row here is a set of leads after which those two bytes mean the same.
 */
static const struct {
	uint16_t mask, value; /* of the first two bytes; the last row that matches counts */
	uint8_t size;
} leads[] = {
	{ 0x0000, 0x0000, 0 }, { 0xf800, 0x4000, 1 }, /* REX */
	{ 0xf800, 0x4800, 1 },			      /* REX.W */
	{ 0xff00, 0x0f00, 1 }, { 0xf8ff, 0x400f, 2 }, { 0xf8ff, 0x480f, 2 },
	{ 0xff00, 0x6600, 1 }, { 0xfff8, 0x6640, 2 }, { 0xffff, 0x660f, 2 },
	{ 0xffff, 0xf20f, 2 }, { 0xffff, 0xf30f, 2 }, { 0xff00, 0xc500, 2 }, /* VEX */
	{ 0xff1f, 0xc401, 3 }, { 0xff1f, 0xc402, 3 }, { 0xff1f, 0xc403, 3 },
	{ 0xff0f, 0x6201, 4 }, /* EVEX */
	{ 0xff0f, 0x6202, 4 }, { 0xff0f, 0x6203, 4 },
};

/* By the first two bytes: the row of the lead, times 8, plus its size. */
static uint8_t lead_of[1 << 16];

/* By the row and the two bytes, or 0. Threads that race store the same. */
static _Atomic uint8_t known_shapes[COUNT_OF(leads)][1 << 16];

__attribute__((constructor)) static void index_leads(void)
{
	for (size_t row = 1; row < COUNT_OF(leads); row++) {
		uint16_t free_bits = (uint16_t)~leads[row].mask, bits = 0;

		/* This counts through every combination of the free bits. */
		do {
			lead_of[leads[row].value | bits] = (uint8_t)(row * 8 + leads[row].size);
			bits = (bits - free_bits) & free_bits;
		} while (bits);
	}
}

/* Stores the shape in `known` if the first `key_size` bytes have settled it. */
static __attribute__((noinline)) unsigned learn_shape(_Atomic uint8_t *known, size_t key_size,
						      const uint8_t *code)
{
	struct encoding encoding;
	unsigned shape = shape_read(&encoding, code, ENCODING_WINDOW);

	if (SHAPE_KIND(shape) != KIND_UNKNOWN && encoding.head_size <= key_size)
		atomic_store_explicit(known, (uint8_t)shape, memory_order_relaxed);
	return shape;
}

/* `code` has ENCODING_WINDOW bytes. */
static inline unsigned find_shape(const uint8_t *code)
{
	uint64_t bytes;

	memcpy(&bytes, code, sizeof(bytes));
	bytes = be64toh(bytes);

	unsigned lead = lead_of[bytes >> 48], lead_size = lead % 8;
	uint64_t rest = bytes << 8 * lead_size;
	_Atomic uint8_t *known = &known_shapes[lead / 8][rest >> 48];
	unsigned shape = atomic_load_explicit(known, memory_order_relaxed);

	/* With such a ModRM and SIB, the third byte adds to the size. */
	if ((rest >> 40 & 0xc707) == 0x0405)
		return learn_shape(known, 0, code);
	return shape ? shape : learn_shape(known, lead_size + 2, code);
}

/*
 * Each instruction's place depends on the size of the last, so a CPU that reads them in turn mostly
 * waits for its cache. This reads ahead from several places at once. One that is in the middle of
 * an instruction soon falls into step, and the shapes that it finds until then are never asked for.
 */
static void fill_window(struct arch_sweep *sweep, const uint8_t *code)
{
	size_t quarter =
		MIN((size_t)(sweep->limit - code) - ENCODING_WINDOW, ARCH_SWEEP_WINDOW) / 4;
	size_t a = 0, b = quarter, c = 2 * quarter, d = 3 * quarter;
	uint8_t *shapes = memset(sweep->shapes, 0, 4 * quarter);

	while (a < quarter && b < 2 * quarter && c < 3 * quarter && d < 4 * quarter) {
		a += SHAPE_SIZE(shapes[a] = (uint8_t)find_shape(code + a));
		b += SHAPE_SIZE(shapes[b] = (uint8_t)find_shape(code + b));
		c += SHAPE_SIZE(shapes[c] = (uint8_t)find_shape(code + c));
		d += SHAPE_SIZE(shapes[d] = (uint8_t)find_shape(code + d));
	}
	sweep->window = code;
	sweep->quarter = quarter;
	memcpy(sweep->stops, (size_t[]){ a, b, c, d }, sizeof(sweep->stops));
	for (size_t i = 0; i < COUNT_OF(sweep->stops); i++) {
		size_t at = sweep->stops[i];

		while (at < (i + 1) * quarter)
			at += SHAPE_SIZE(shapes[at] = (uint8_t)find_shape(code + at));
		sweep->stops[i] = at;
	}
}

/* A bit for each shape in a group, if it is at least `least`. */
static uint64_t select_shapes(const uint8_t *shapes, uint8_t least)
{
	uint64_t bits = 0;

	for (unsigned i = 0; i < GROUP; i += 16) {
		__m128i some = _mm_loadu_si128((const __m128i *)(shapes + i));
		__m128i raised = _mm_max_epu8(some, _mm_set1_epi8((char)least));

		bits |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(some, raised)) << i;
	}
	return bits;
}

/* Until they are described, `found` has offsets from the sweep's `at`, and shapes for sizes. */
struct batch {
	struct arch_instruction *found;
	size_t count;
	uint8_t least; /* of the shapes that are wanted */
};

/*
 * Once the sweep is at an instruction that was read ahead, so are all the rest in that quarter.
 * This takes as many as it can, and returns their size, which may be 0.
 */
static size_t take_from_window(const struct arch_sweep *sweep, struct batch *batch, size_t offset)
{
	const size_t first = (uintptr_t)sweep->at + offset - (uintptr_t)sweep->window;

	if (first >= 4 * sweep->quarter || !sweep->shapes[first])
		return 0;

	const size_t lane = first / sweep->quarter, lane_end = (lane + 1) * sweep->quarter;
	const size_t end = (size_t)(sweep->end - sweep->window);
	size_t stop = sweep->stops[lane], count = batch->count, at = first;

	/* The stretch may end within an instruction, which is then left out. */
	if (end < stop)
		for (stop = MIN(end, lane_end - 1); !sweep->shapes[stop];)
			stop--;

	const size_t last = MIN(stop, lane_end);

	for (; at < last && count + GROUP <= ARCH_SWEEP_BATCH; at += GROUP) {
		uint64_t bits = select_shapes(sweep->shapes + at, batch->least);

		for (bits &= last - at < GROUP ? ((uint64_t)1 << (last - at)) - 1 : UINT64_MAX;
		     bits; bits &= bits - 1) {
			size_t place = at + (size_t)__builtin_ctzll(bits);

			batch->found[count].address = offset + place - first;
			batch->found[count++].size = sweep->shapes[place];
		}
	}
	batch->count = count;

	/* If the batch is full, the next begins with the next instruction. */
	while (at < last && !sweep->shapes[at])
		at++;
	return (at < last ? at : stop) - first;
}

/* Takes one instruction, and returns its size. */
static size_t take_one(const struct arch_sweep *sweep, struct batch *batch, size_t offset)
{
	const uint8_t *code = sweep->at + offset;
	size_t size = (size_t)(sweep->end - code);
	unsigned shape = size >= ENCODING_WINDOW ? find_shape(code)
						 : shape_read(&(struct encoding){ 0 }, code, size);

	if (shape >= batch->least)
		batch->found[batch->count++] =
			(struct arch_instruction){ .address = offset, .size = shape };
	return SHAPE_SIZE(shape);
}

void arch_sweep_begin(struct arch_sweep *sweep, const uint8_t *code, size_t size, size_t available,
		      uint64_t address)
{
	sweep->at = code;
	sweep->end = code + size;
	sweep->limit = code + available;
	sweep->address = address;
}

size_t arch_sweep_next(struct arch_sweep *sweep, struct arch_instruction found[ARCH_SWEEP_BATCH])
{
	const uint8_t *const code = sweep->at;
	struct batch batch = {
		.found = found,
		.least = SHAPE(sweep->wants_constants ? KIND_CONSTANT : KIND_PADDING, 0),
	};
	size_t at = 0;

	while (code + at < sweep->end && batch.count + GROUP <= ARCH_SWEEP_BATCH) {
		if (sweep->limit - (code + at) > ENCODING_WINDOW &&
		    (!sweep->window || code + at >= sweep->window + 4 * sweep->quarter))
			fill_window(sweep, code + at);

		size_t taken = take_from_window(sweep, &batch, at);

		at += taken ? taken : take_one(sweep, &batch, at);
	}
	for (size_t i = 0; i < batch.count; i++)
		found[i] = shape_describe(code + found[i].address,
					  sweep->address + found[i].address, found[i].size);
	sweep->at += at;
	sweep->address += at;
	return batch.count;
}
