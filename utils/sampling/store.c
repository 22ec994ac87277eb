#include "utils/sampling/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/format/log.h"
#include "utils/format/varint.h"

#define FLUSH_SIZE 65536

/* This bounds the recorder's memory for a segment's stacks. */
#define MAX_SEGMENT_SIZE ((uint64_t)16 << 20)

/* A reader takes no log of 2 GiB. */
#define MAX_FILE_SIZE ((uint64_t)1 << 30)

static void add_record(struct store *store, const struct log_record *record)
{
	size_t size = log_size(record);
	uint8_t *at = array_reserve(&store->records, store->records.count + size);

	log_encode(record, memset(at + store->records.count, 0, size));
	store->records.count += size;
}

static void add_number(byte_array *bytes, uint64_t number)
{
	uint8_t *start = array_reserve(bytes, bytes->count + VARINT_MAX_SIZE);

	bytes->count = (size_t)(varint_put(start + bytes->count, number) - start);
}

static void begin_segment(struct store *store)
{
	intern_free(&store->functions);
	intern_free(&store->stacks);
	store->functions = store->stacks = (struct intern){ 0 };
	store->segment++;
	store->segment_start = store->size;
	add_record(store, &(struct log_record){ .type = LOG_STACK_SEGMENT });
}

bool store_open(struct store *store, const char *directory, const char *run_folder, uint64_t limit,
		struct error *error)
{
	store->path = memory_format("%s/" LAYOUT_STACK_SAMPLES, directory);
	store->new_path = memory_format("%s/" LAYOUT_STACK_SAMPLES, run_folder);
	store->limit = limit;
	store->fd = file_open(store->path, O_RDWR | O_CREAT | O_EXCL);
	if (store->fd < 0)
		return error_set(error, "cannot write %s: %s", store->path, strerror(errno));
	begin_segment(store);
	return true;
}

void store_close(struct store *store)
{
	if (store->path)
		file_close_at(&store->fd);
	intern_free(&store->functions);
	intern_free(&store->stacks);
	free(store->path);
	free(store->new_path);
	free(store->records.items);
	free(store->new_stacks.items);
	free(store->samples.items);
}

uint64_t store_size(const struct store *store)
{
	return store->size + store->records.count + store->new_stacks.count + store->samples.count;
}

void store_flush(struct store *store)
{
	struct log_record record = { .type = LOG_STACK_SAMPLES };

	record.strings[STACK_SAMPLES_STACKS] =
		(struct log_string){ (char *)store->new_stacks.items, store->new_stacks.count };
	record.strings[STACK_SAMPLES_SAMPLES] =
		(struct log_string){ (char *)store->samples.items, store->samples.count };
	if (store->samples.count)
		add_record(store, &record);
	if (!store->error && store->size > MAX_FILE_SIZE)
		store->error = EFBIG;
	if (!store->error && file_write(store->fd, store->records.items, store->records.count)) {
		store->size += store->records.count;
	} else if (!store->error) {
		int cause = errno;

		store->error = ftruncate(store->fd, (off_t)store->size) == 0 ? cause : errno;
	}
	store->records.count = store->new_stacks.count = store->samples.count = 0;
	store->last_ticks = 0;
}

/* Replaces the file with one that has only the segment that has just been finished. */
static void drop_old_segments(struct store *store)
{
	size_t size = store->size - store->segment_start;
	AUTO_FREE char *kept = memory_resize(NULL, size + 1, 1);
	int fd = file_open(store->new_path, O_RDWR | O_CREAT | O_TRUNC);

	if (fd < 0 || !file_read_at(store->fd, kept, size, store->segment_start) ||
	    !file_write(fd, kept, size) || rename(store->new_path, store->path) != 0) {
		store->error = errno;
		unlink(store->new_path);
		file_close_at(&fd);
		return;
	}
	close(store->fd);
	store->fd = fd;
	store->size = size;
	store->has_dropped = true;
}

/* With a limit there are two segments, and for a moment a copy of the second. */
static void make_room(struct store *store)
{
	uint64_t segment_size = store_size(store) - store->segment_start;
	bool is_over = segment_size >= (store->limit ? store->limit / 3 : MAX_SEGMENT_SIZE);

	if (is_over || store_size(store) - store->size >= FLUSH_SIZE)
		store_flush(store);
	if (is_over && store->limit && store->segment_start && !store->error)
		drop_old_segments(store);
	if (is_over)
		begin_segment(store);
}

static void describe_thread(struct store *store, struct task *task)
{
	struct log_record record = { .type = LOG_STACK_THREAD };

	record.numbers[STACK_THREAD_KEY] = task->key;
	record.numbers[STACK_THREAD_PID] = task->image->pid;
	record.numbers[STACK_THREAD_TID] = task->tid;
	record.numbers[STACK_THREAD_RING] = task->ring;
	record.numbers[STACK_THREAD_PROCESS] = task->image->log;
	record.numbers[STACK_THREAD_INNER_TID] = task->inner_tid;
	record.strings[STACK_THREAD_NAME] = log_text(task->name);
	add_record(store, &record);
	task->segment = store->segment;
	task->log = task->image->log;
	task->has_changed = false;
}

void store_update(struct store *store, struct task *task)
{
	if (task->segment && (task->has_changed || task->log != task->image->log))
		describe_thread(store, task);
}

static uint32_t number_function(struct store *store, const struct code_name *name)
{
	size_t known = store->functions.keys.count;
	uint32_t index =
		intern_add(&store->functions, &(uintptr_t){ (uintptr_t)name }, sizeof(uintptr_t));

	if (index == known) {
		struct log_record record = { .type = LOG_STACK_FUNCTION };

		record.numbers[STACK_FUNCTION_NAMING] = name->naming;
		record.strings[STACK_FUNCTION_NAME] = log_text(name->name);
		record.strings[STACK_FUNCTION_BINARY] = log_text(name->binary);
		add_record(store, &record);
	}
	return index + 1;
}

static uint32_t number_stack(struct store *store, const struct stack *stack)
{
	uint32_t number = 0;

	for (size_t i = stack->functions.count; i--;) {
		const uint32_t key[] = { number,
					 number_function(store, stack->functions.items[i]) };
		size_t known = store->stacks.keys.count;

		number = 1 + intern_add(&store->stacks, key, sizeof(key));
		if (number > known) {
			add_number(&store->new_stacks, key[0]);
			add_number(&store->new_stacks, key[1]);
		}
	}
	return number;
}

void store_add(struct store *store, struct task *task, uint64_t ticks, const struct stack *stack)
{
	make_room(store);
	if (task->segment != store->segment)
		describe_thread(store, task);

	uint32_t number = number_stack(store, stack);

	add_number(&store->samples, varint_zigzag(ticks - store->last_ticks));
	add_number(&store->samples, task->key);
	add_number(&store->samples, number);
	add_number(&store->samples, stack->flags);
	store->last_ticks = ticks;
}
