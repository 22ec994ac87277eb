/*
 * The runtime's ring writer against the recorder's reader, in one process, for ThreadSanitizer.
 * Every event must arrive once and in order. It works in the current directory.
 *
 * The sanitizer knows memory by address, and sees nothing of what the kernel copies. So the reader
 * is given the writer's own mapping, and in the first round it reads the slots from there too: a
 * missing release or acquire is then a reported race. In the second the reader keeps falling
 * behind, so that the writer spills. It may then read slots that are being overwritten, by design,
 * and only the values that it accepts are checked.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "libmcount/core/process.h"
#include "libmcount/core/ring.h"
#include "libmcount/core/run_folder.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/core/thread_names.h"
#include "utils/format/chunk.h"
#include "utils/format/ring_reader.h"

#define EVENTS (12 * (uint64_t)RING_EVENTS + 12345)

/* The sanitizer reports a race only while it remembers the write, so the first are read at once. */
#define LOCKSTEP_EVENTS 16

struct runtime runtime;
struct recording recording;
struct process process;

static struct ring ring;
static bool may_spill;

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
int __wrap_munmap(void *address, size_t size);
ssize_t __wrap_pread(int fd, void *data, size_t size, off_t offset);
ssize_t __real_pread(int fd, void *data, size_t size, off_t offset);
void __wrap_sys_sleep(long microseconds);

static void require(bool condition, const char *otherwise)
{
	if (!condition) {
		fprintf(stderr, "ring_race: %s\n", otherwise);
		_exit(1);
	}
}

int run_folder_open(enum broker_service file, uint32_t number, bool creates)
{
	char path[32];

	snprintf(path, sizeof(path), "%u%s", number, broker_suffix(file));
	return (int)sys(openat, AT_FDCWD, path, O_RDWR | (creates ? O_CREAT : 0), 0600);
}

long run_folder_allocate(enum broker_service file, uint32_t number, int fd, size_t from, size_t to)
{
	(void)file, (void)number;
	return sys_allocate(fd, from, to);
}

void thread_names_open(struct thread_identity *thread)
{
	(void)thread;
}

void thread_names_read(struct thread_identity *thread)
{
	(void)thread;
}

void thread_names_close(struct thread_identity *thread)
{
	(void)thread;
}

int32_t process_own_pid(void)
{
	return getpid();
}

enum thread_origin thread_origin(void)
{
	return THREAD_ORIGIN_NEW;
}

uint64_t runtime_clock(void)
{
	return 0;
}

void recording_wake_recorder(void)
{
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	(void)address, (void)size, (void)protection, (void)flags, (void)fd, (void)offset;
	return ring.header;
}

int __wrap_munmap(void *address, size_t size)
{
	(void)address, (void)size;
	return 0;
}

ssize_t __wrap_pread(int fd, void *data, size_t size, off_t offset)
{
	if (may_spill)
		return __real_pread(fd, data, size, offset);
	memcpy(data, (char *)ring.header + offset, size);
	return (ssize_t)size;
}

/* The test's own waiting is relaxed, so that it orders nothing that the protocol does not. */
static uint64_t peek(_Atomic uint64_t *word)
{
	return atomic_load_explicit(word, memory_order_relaxed);
}

static uint64_t peek_head(void)
{
	return atomic_load_explicit(&ring.header->head, memory_order_relaxed);
}

/* The writer's wait for the recorder: without end in the first round, and no time in the second. */
void __wrap_sys_sleep(long microseconds)
{
	(void)microseconds;
	while (!may_spill && peek_head() - peek(&ring.header->tail) == RING_EVENTS)
		usleep(100);
}

static uint64_t event_number(uint64_t number)
{
	return (number + 1) * 0x9e3779b97f4a7c15u;
}

/* As put() in libmcount/core/thread.c. */
static void *write_events(void *unused)
{
	for (uint32_t head = 0; head < EVENTS;) {
		long room = ring_make_room(&ring, head);

		require(room > 0, "the writer has no room");
		for (; room && head < EVENTS; room--, head++) {
			*ring_slot(ring.header, head) = event_number(head);
			atomic_store_explicit(&ring.header->head, head + 1, memory_order_release);
			while (head < LOCKSTEP_EVENTS && peek(&ring.header->tail) <= head)
				usleep(100);
		}
	}
	return unused;
}

/* Lets the writer get so far ahead that it spills, or is about to. */
static void fall_behind(uint64_t tail, uint64_t lead)
{
	while (peek_head() < MIN(tail + lead, EVENTS))
		usleep(100);
}

/* As write_chunk() in utils/record/drain.c. */
static void read_events(const struct ring_reader *reader)
{
	static uint64_t events[CHUNK_EVENTS];

	for (uint64_t tail = 0, turn = 0; tail < EVENTS; turn++) {
		if (tail >= LOCKSTEP_EVENTS && turn % 32 == 0)
			fall_behind(tail, RING_EVENTS + (may_spill && turn % 64 == 0));

		while (peek_head() == tail)
			usleep(100);

		uint64_t end = ring_reader_end(reader);
		size_t count = MIN(end - tail, CHUNK_EVENTS - turn % 7 * 1001);

		require(end >= tail && end <= EVENTS, "the end is out of range");
		require(ring_reader_read(reader, tail, events, count), "events cannot be read");
		for (size_t i = 0; i < count; i++)
			require(events[i] == event_number(tail + i), "an event is wrong");
		reader->header->tail = tail += count;
	}
}

static void run_round(void)
{
	struct ring_reader reader;
	pthread_t writer;

	require(ring_create(&ring) == 0 && ring_reader_open(&reader, ".", ring.number, true),
		"cannot make a ring");
	require(pthread_create(&writer, NULL, write_events, NULL) == 0, "cannot start a thread");
	read_events(&reader);
	pthread_join(writer, NULL);
	require((ring.header->spilled > 0) == may_spill, "the round did not go as meant");
	require(!ring_is_finished(reader.header), "an open ring seems finished");
	unlink(reader.path);
	ring_reader_close(&reader);
}

int main(void)
{
	static struct control control = { .recorder = RECORDER_POLLING };

	recording.control = &control;
	run_round();
	may_spill = true;
	run_round();
	return 0;
}
