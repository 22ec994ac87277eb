/*
 * A payload is zstd frames. Together they hold the words with each clock field replaced by its
 * difference from the one before, padded with zeros to a multiple of 8 words, and split into 8 byte
 * planes.
 */
#include "utils/format/chunk.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <zlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for one parameter, which may be refused */
#include <zstd.h>

#include "utils/base/file.h"
#include "utils/base/memory.h"
#include "utils/format/event.h"
#include "utils/format/planes.h"

/* These planes, the clock's low bytes, are noise: to seek repeats in them triples the time. */
#define FIRST_NOISY_PLANE 4u
#define NOISY_PLANES 2u
#define NOISE_PROBES 61u

/* Smaller planes are not worth a frame, with its own code table, each. */
#define MIN_FRAME_SIZE 1024u

#define TIMES_BLOCK 256u

struct chunk_codec {
	ZSTD_CCtx *compressor;
	ZSTD_CCtx *noise_compressor;
	ZSTD_DCtx *decompressor;
	uint8_t planes[CHUNK_MAX_WORDS * PLANES];
	struct chunk_header header;
	uint8_t payload[CHUNK_MAX_PAYLOAD];
};

/* The latest to be freed. To make one takes longer than to read a small trace. */
static _Atomic(struct chunk_codec *) spare;

struct chunk_codec *chunk_codec_new(void)
{
	struct chunk_codec *codec = atomic_exchange(&spare, NULL);

	return codec ? codec : memory_zeroed(1, sizeof(struct chunk_codec));
}

void chunk_codec_free(struct chunk_codec *codec)
{
	codec = codec ? atomic_exchange(&spare, codec) : NULL;
	if (!codec)
		return;
	ZSTD_freeCCtx(codec->compressor);
	ZSTD_freeCCtx(codec->noise_compressor);
	ZSTD_freeDCtx(codec->decompressor);
	free(codec);
}

static uint32_t check_of(const void *data, size_t size)
{
	return (uint32_t)crc32(0, data, (uInt)size);
}

static uint32_t header_check_of(const struct chunk_header *header)
{
	size_t skipped = offsetof(struct chunk_header, payload_check);

	return check_of((const char *)header + skipped, sizeof(*header) - skipped);
}

static ZSTD_CCtx *new_compressor(bool for_noise)
{
	ZSTD_CCtx *compressor = memory_check(ZSTD_createCCtx());

	/* The lowest level seeks next to nothing, so it needs Huffman coding turned on. */
	bool entropy_only =
		for_noise &&
		!ZSTD_isError(ZSTD_CCtx_setParameter(compressor, ZSTD_c_literalCompressionMode, 1));

	ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel,
			       entropy_only ? ZSTD_minCLevel() : 1);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, 11);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, 7);
	return compressor;
}

/* Where times are samples, or calls are short, even these planes are nearly all zeros. */
static bool is_noisy(const uint8_t *plane, size_t size)
{
	unsigned others = 0;

	for (size_t i = 0; i < NOISE_PROBES; i++)
		others += plane[size / NOISE_PROBES * i] != 0;
	return others > NOISE_PROBES / 16;
}

/* Returns the payload's size, or 0. */
static size_t compress_planes(struct chunk_codec *codec, size_t plane_size)
{
	size_t step = plane_size < MIN_FRAME_SIZE ? PLANES : 1, used = 0;

	if (!codec->compressor) {
		codec->compressor = new_compressor(false);
		codec->noise_compressor = new_compressor(true);
	}
	for (size_t plane = 0; plane < PLANES; plane += step) {
		const uint8_t *bytes = codec->planes + plane * plane_size;
		bool noisy =
			plane - FIRST_NOISY_PLANE < NOISY_PLANES && is_noisy(bytes, plane_size);
		size_t size = ZSTD_compress2(noisy ? codec->noise_compressor : codec->compressor,
					     codec->payload + used, sizeof(codec->payload) - used,
					     bytes, step * plane_size);

		if (ZSTD_isError(size))
			return 0;
		used += size;
	}
	return used;
}

const void *chunk_encode(struct chunk_codec *codec, const struct chunk_header *header,
			 const uint64_t *words, size_t *size)
{
	size_t count = (size_t)header->open + header->count;

	planes_split(words, count, codec->planes);

	size_t payload_size = compress_planes(codec, planes_size(count));

	if (!payload_size)
		return NULL;
	codec->header = *header;
	codec->header.magic = CHUNK_MAGIC;
	codec->header.payload_size = (uint32_t)payload_size;
	codec->header.payload_check = check_of(codec->payload, payload_size);
	codec->header.header_check = header_check_of(&codec->header);
	*size = sizeof(*header) + payload_size;
	return &codec->header;
}

bool chunk_read_header(int fd, uint64_t offset, struct chunk_header *header)
{
	return file_read_at(fd, header, sizeof(*header), offset) && header->magic == CHUNK_MAGIC &&
	       header->header_check == header_check_of(header) &&
	       header->payload_size <= CHUNK_MAX_PAYLOAD && header->open <= CHUNK_MAX_OPEN &&
	       header->count <= header->span && header->span <= CHUNK_EVENTS &&
	       header->first <= UINT64_MAX - header->span;
}

bool chunk_read_words(struct chunk_codec *codec, int fd, uint64_t offset,
		      const struct chunk_header *header, uint64_t *words)
{
	size_t count = (size_t)header->open + header->count;
	size_t size = PLANES * planes_size(count);

	if (!codec->decompressor)
		codec->decompressor = memory_check(ZSTD_createDCtx());
	if (!file_read_at(fd, codec->payload, header->payload_size, offset + sizeof(*header)) ||
	    check_of(codec->payload, header->payload_size) != header->payload_check ||
	    ZSTD_decompressDCtx(codec->decompressor, codec->planes, size, codec->payload,
				header->payload_size) != size)
		return false;
	planes_join(codec->planes, count, words);
	return true;
}

static void add_each_time(struct chunk_times *times, const uint64_t *events, size_t count,
			  size_t stride)
{
	for (size_t i = 0; i < count; i += stride) {
		if (event_has_time(events[i])) {
			times->last = event_ticks(events[i], times->epoch);
			if (!times->first)
				times->first = times->last;
		} else if (event_kind(events[i]) == EVENT_EPOCH) {
			times->epoch = event_clock(events[i]);
		}
	}
}

/* Nearly always a block has only entries and exits, and then only its two ends matter. */
void chunk_times_add(struct chunk_times *times, const uint64_t *events, size_t count)
{
	for (; count >= TIMES_BLOCK; events += TIMES_BLOCK, count -= TIMES_BLOCK) {
		uint64_t kinds = 0;

#pragma GCC unroll 16
		for (size_t i = 0; i < TIMES_BLOCK; i++)
			kinds |= events[i];
		add_each_time(times, events, TIMES_BLOCK,
			      event_kind(kinds) < EVENT_EPOCH ? TIMES_BLOCK - 1 : 1);
	}
	add_each_time(times, events, count, 1);
}
