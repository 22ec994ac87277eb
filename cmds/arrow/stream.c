/*
 * libxtrace-arrow.so, which python/xtrace/_table.py loads: the table of calls as an Arrow stream.
 *
 * The trace is read in another process, which a damaged trace or a lack of memory may end. This
 * side links libc alone, and runs no Python code, since consumers call it from their own threads
 * and while the interpreter shuts down.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cmds/arrow/arrays.h"
#include "cmds/arrow/schema.h"

#define EXPORTED __attribute__((visibility("default")))
#define CAPSULE_NAME "arrow_array_stream"

/* The functions of Python's API that this needs. One build serves every Python 3. */
struct capsule_api {
	void *(*make)(void *pointer, const char *name, void (*destroy)(void *capsule));
	void *(*get_pointer)(void *capsule, const char *name);
	void *(*no_memory)(void);
};

struct table {
	char **words;
	char **environment;
	char *metadata;
	size_t metadata_size;
	bool has_ended;
	struct reader reader;
	struct arrays arrays;
};

static void *(*_Atomic get_pointer)(void *capsule, const char *name);

static void free_list(char **list)
{
	for (size_t i = 0; list && list[i]; i++)
		free(list[i]);
	free(list);
}

static char **copy_list(char *const *list)
{
	size_t count = 0;

	while (list[count])
		count++;

	char **copy = calloc(count + 1, sizeof(*copy));

	for (size_t i = 0; copy && i < count; i++) {
		copy[i] = strdup(list[i]);
		if (!copy[i]) {
			free_list(copy);
			return NULL;
		}
	}
	return copy;
}

static int get_schema(struct arrow_stream *stream, struct arrow_schema *schema)
{
	const struct table *table = stream->owned;

	return schema_make(schema, table->metadata, table->metadata_size) ? 0 : ENOMEM;
}

/* The process starts only now, since a consumer may open a stream just for its schema. */
static bool read_next(struct table *table, struct arrow_array *batch)
{
	struct reader *reader = &table->reader;
	uint32_t rows;

	if (!reader->pid && !(reader_start(reader, table->words, table->environment) &&
			      arrays_read_dictionaries(&table->arrays, reader)))
		return false;
	return reader_read(reader, &rows, sizeof(rows)) && rows &&
	       arrays_read_batch(&table->arrays, reader, rows, batch);
}

static int get_next(struct arrow_stream *stream, struct arrow_array *batch)
{
	struct table *table = stream->owned;

	*batch = (struct arrow_array){ 0 };
	if (!table->has_ended && !read_next(table, batch)) {
		table->has_ended = true;
		reader_stop(&table->reader);
	}
	return *table->reader.error ? EIO : 0;
}

static const char *get_last_error(struct arrow_stream *stream)
{
	const struct table *table = stream->owned;

	return *table->reader.error ? table->reader.error : NULL;
}

static void release(struct arrow_stream *stream)
{
	struct table *table = stream->owned;

	reader_stop(&table->reader);
	arrays_free(&table->arrays);
	free_list(table->words);
	free_list(table->environment);
	free(table->metadata);
	free(table);
	stream->release = NULL;
}

static void free_stream(struct arrow_stream *stream)
{
	if (stream->release)
		stream->release(stream);
	free(stream);
}

static void destroy_capsule(void *capsule)
{
	free_stream(get_pointer(capsule, CAPSULE_NAME));
}

/*
 * Returns a capsule with a stream of what the command in `words` writes, or NULL with an exception.
 * Call it with the GIL. The lists end with NULL, and all is copied.
 */
EXPORTED void *xtrace_arrow_open(const struct capsule_api *api, char *const *words,
				 char *const *environment, const char *metadata, size_t size);

void *xtrace_arrow_open(const struct capsule_api *api, char *const *words, char *const *environment,
			const char *metadata, size_t size)
{
	struct arrow_stream *stream = malloc(sizeof(*stream));
	struct table *table = stream ? malloc(sizeof(*table)) : NULL;
	void *capsule = NULL;

	if (!table) {
		free(stream);
		return api->no_memory();
	}
	*table = (struct table){ copy_list(words), copy_list(environment), malloc(size),
				 .metadata_size = size };
	*stream = (struct arrow_stream){ get_schema, get_next, get_last_error, release, table };
	get_pointer = api->get_pointer;
	if (table->words && table->environment && table->metadata) {
		memcpy(table->metadata, metadata, size);
		capsule = api->make(stream, CAPSULE_NAME, destroy_capsule);
	}
	if (capsule)
		return capsule;
	free_stream(stream);
	return api->no_memory();
}
