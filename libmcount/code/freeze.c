#include "libmcount/code/freeze.h"

#include <errno.h>
#include <sys/mman.h>

#include "libmcount/core/recording.h"
#include "libmcount/os/broker.h"
#include "libmcount/os/sys.h"

/* A thread may be waiting for the disk, or ending. */
#define TRIES 40

/* record -p may not have given back the thread that it borrowed, for as long as it gets no CPU. */
#define BORROWED_TRIES 4000

#define STEP_US 500

static long try_once(struct freeze *freeze)
{
	void *threads = NULL;
	size_t size = 0;
	int list = -1;
	long socket = broker_freeze(&list);

	if (socket < 0)
		return socket;

	long result = list < 0 ? 0 : sys_map_whole(list, PROT_READ, &threads, &size);

	*freeze = (struct freeze){ (int)socket, threads, size / sizeof(*freeze->threads) };
	if (result < 0)
		broker_thaw(freeze->socket);
	return result;
}

static int tries_after(long result)
{
	if (result == -EPERM && recording_is_attached())
		return BORROWED_TRIES;
	return result == -EAGAIN || result == -EPERM ? TRIES : 0;
}

bool freeze_begin(struct freeze *freeze)
{
	long result = try_once(freeze);

	for (int tries = 1; tries < tries_after(result); tries++) {
		sys_sleep(STEP_US);
		result = try_once(freeze);
	}
	return result == 0;
}

void freeze_end(struct freeze *freeze)
{
	broker_thaw(freeze->socket);
	if (freeze->count)
		sys(munmap, freeze->threads, freeze->count * sizeof(*freeze->threads));
}

bool freeze_is_inside(const struct freeze *freeze, uintptr_t start, size_t size)
{
	for (size_t i = 0; i < freeze->count; i++)
		if (freeze->threads[i].pc > start && freeze->threads[i].pc < start + size)
			return true;
	return false;
}
