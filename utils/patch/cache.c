#include "utils/patch/cache.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "utils/base/file.h"
#include "utils/base/parallel.h"

#define MAX_BUILD_ID 64
#define PART_SIZE ((size_t)1 << 20)

struct cache_header {
	uint32_t version;
	uint32_t code_check; /* a binary can be altered without a new build id */
	uint32_t plan_check;
	uint32_t count;
};

/* Malloc'd, or NULL if the binary has no build id. */
static char *path_of(const char *folder, const struct image *image)
{
	AUTO_FREE char *id = folder ? section_build_id(image->elf) : NULL;

	return id && strlen(id) / 2 <= MAX_BUILD_ID ? memory_format("%s/%s", folder, id) : NULL;
}

struct code {
	const uint8_t *bytes;
	size_t size;
	uint32_t *checks; /* of each part */
};

static void check_part(void *context, size_t index)
{
	const struct code *code = context;
	size_t start = index * PART_SIZE;

	code->checks[index] =
		(uint32_t)crc32_z(0, code->bytes + start, MIN(PART_SIZE, code->size - start));
}

static uint32_t check_code(const struct image *image)
{
	size_t size;
	const uint8_t *bytes = image_at(image, image->code_start, &size);
	size_t count = howmany(size, PART_SIZE);
	AUTO_FREE uint32_t *checks = memory_zeroed(count, sizeof(*checks));

	parallel_for(count, 1, check_part, &(struct code){ bytes, size, checks });
	return (uint32_t)crc32_z(0, (const Bytef *)checks, count * sizeof(*checks));
}

static struct cache_header header_for(const struct image *image, const void *functions,
				      size_t count)
{
	return (struct cache_header){
		.version = PATCH_VERSION,
		.code_check = check_code(image),
		.plan_check = (uint32_t)crc32_z(0, functions, count * sizeof(struct plan_function)),
		.count = (uint32_t)count,
	};
}

static bool is_private(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && patch_is_private(&status, geteuid());
}

bool cache_load(const char *folder, const struct image *image, plan_t *plan)
{
	AUTO_FREE char *path = path_of(folder, image);
	size_t size = 0, count = image->pieces.count;
	AUTO_FREE struct cache_header *stored =
		path && is_private(path) ? file_read(path, &size) : NULL;

	if (!stored || size != sizeof(*stored) + count * sizeof(struct plan_function))
		return false;

	struct cache_header expected = header_for(image, stored + 1, count);

	if (memcmp(stored, &expected, sizeof(expected)) != 0)
		return false;
	array_append(plan, stored + 1, count);
	return true;
}

void cache_store(const char *folder, const struct image *image, const plan_t *plan)
{
	AUTO_FREE char *path = path_of(folder, image);

	if (!path)
		return;

	struct cache_header header = header_for(image, plan->items, plan->count);
	AUTO_FREE byte_array file = { 0 };

	array_append(&file, &header, sizeof(header));
	array_append(&file, plan->items, plan->count * sizeof(struct plan_function));
	file_replace(path, file.items, file.count);
}
