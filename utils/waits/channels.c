/* Pipes and sockets: a read needs the writes of its bytes, and a write needs room for its own. */
#include <sys/param.h>

#include "utils/format/search.h"
#include "utils/waits/syncs.h"

/* Linux's defaults. */
#define PIPE_ROOM 65536u
#define SOCKET_ROOM 212992u

/* A process's descriptors close this long after its last sync, at most. */
#define CLOSING 50000000

/* Of a read that takes many writes at once. */
#define MAX_PARTS 32

struct transfer {
	uint64_t until; /* bytes, with all those before */
	struct sync *sync;
};

typedef ARRAY(struct transfer) transfer_array;

struct channel {
	transfer_array writes; /* by when they began */
	transfer_array reads;
	sync_array endings; /* polls, and reads of no bytes */
	sync_array closes;
	bool is_pipe;
};

struct channels {
	struct syncs *syncs;
	MAP(struct channel) list;
	MAP(uint64_t) pairs; /* by a peer's name: the channel that it stands for */
};

static struct channel *channel_of(struct channels *channels, uint64_t name)
{
	const uint64_t *pair = map_find(&channels->pairs, &name, sizeof(name));

	name = pair ? *pair : name;

	struct channel *channel = map_at(&channels->list, &name, sizeof(name));

	channel->is_pipe = (name & CHANNEL_KINDS) == CHANNEL_PIPE;
	return channel;
}

static void add_pair(struct channels *channels, uint64_t own, uint64_t other)
{
	uint64_t name = own | CHANNEL_PEER;

	*map_at(&channels->pairs, &name, sizeof(name)) = other;
}

static void take_wake(struct channels *channels, struct sync *wake)
{
	static const uint8_t reasons[] = { REASON_DEVICE, REASON_PIPE, REASON_SOCKET,
					   REASON_SOCKET };
	bool is_poll = wake->detail == CAUSE_POLL;
	uint64_t name = is_poll ? wake->result : wake->object;

	wake->reason = is_poll && !name ? REASON_POLL : reasons[name & CHANNEL_KINDS];
	if (wake->outcome == OUTCOME_TIMED_OUT || wake->outcome == OUTCOME_FAILED ||
	    (name & CHANNEL_KINDS) == CHANNEL_DEVICE)
		return;

	struct channel *channel = channel_of(channels, name);
	transfer_array *transfers = wake->detail == CAUSE_READ ? &channel->reads : &channel->writes;

	if (is_poll || (wake->detail == CAUSE_READ && !wake->result))
		*array_add(&channel->endings) = wake;
	else if (wake->result)
		array_add(transfers)->sync = wake;
}

static int compare_beginnings(const void *left, const void *right)
{
	const struct sync *a = ((const struct transfer *)left)->sync,
			  *b = ((const struct transfer *)right)->sync;

	return a->began != b->began ? ORDER(a->began, b->began) : ORDER(a, b);
}

static void add_up(transfer_array *transfers)
{
	uint64_t total = 0;

	array_for_each(transfer, transfers)
		transfer->until = total += MIN(transfer->sync->result, UINT32_MAX);
}

/* How many have taken effect by a time. */
static size_t count_by(const transfer_array *transfers, uint64_t time)
{
	return search_first(i, 0, transfers->count,
			    sync_effect(transfers->items[i].sync).time > time);
}

/* The one that has the byte at this offset, or their count. */
static size_t find_byte(const transfer_array *transfers, uint64_t offset)
{
	return search_first(i, 0, transfers->count, transfers->items[i].until > offset);
}

static uint64_t bytes_of_first(const transfer_array *transfers, size_t count)
{
	return count ? transfers->items[count - 1].until : 0;
}

static uint64_t bytes_read_by(const struct channel *channel, uint64_t time)
{
	return bytes_of_first(&channel->reads, count_by(&channel->reads, time));
}

/*
 * The write that a read or a poll needed, which should be `expected`. Where untraced code has used
 * the channel too the bytes do not add up, and it is the first to come during the wait.
 */
static const struct sync *find_write(const struct channel *channel, const struct sync *wake,
				     size_t expected)
{
	size_t before = count_by(&channel->writes, wake->began),
	       after = count_by(&channel->writes, wake->time);

	if (expected < after &&
	    (expected >= before || before == after || wake->time - wake->began < SYNC_SLEPT ||
	     channel->writes.items[expected].sync->time >= wake->began))
		return channel->writes.items[expected].sync;
	return before < after ? channel->writes.items[before].sync : NULL;
}

static void link_wake(struct syncs *syncs, const struct sync *cause, struct sync *wake)
{
	syncs_link(syncs, cause, wake, LINK_ITEM);
	if (cause &&
	    (cause->time + SYNC_SLEPT >= wake->began || wake->time - wake->began < CLOSING))
		syncs_explain(syncs, wake, cause);
}

/*
 * A slow reader gets many writes in one read. Were it faster, it would get them one by one. So each
 * is needed only when its share of the time until the next read has passed.
 */
static void link_parts(struct syncs *syncs, const struct channel *channel, size_t index,
		       size_t first)
{
	const struct transfer *read = &channel->reads.items[index];
	uint64_t offset = bytes_of_first(&channel->reads, index), size = read->until - offset;
	size_t last = MIN(find_byte(&channel->writes, read->until - 1) + 1,
			  count_by(&channel->writes, read->sync->time));
	uint64_t next = read->sync->time, end = syncs->threads[read->sync->thread].last->time;
	uint64_t ending = channel->endings.count ? (*array_last(&channel->endings))->began : 0;

	if (index + 1 < channel->reads.count && read[1].sync->thread == read->sync->thread)
		next = read[1].sync->began;
	else if (index + 1 == channel->reads.count && index > 1)
		next = ending > next ? ending : end;
	next = MIN(next, end);
	for (size_t stride = (last - MIN(first, last)) / MAX_PARTS + 1; last > first + 1;
	     last -= MIN(stride, last)) {
		uint64_t before = bytes_of_first(&channel->writes, last - 1) - offset;
		uint64_t later =
			(uint64_t)((unsigned __int128)(next - read->sync->time) * before / size);

		*array_add(&syncs->links) =
			(struct link){ sync_effect(channel->writes.items[last - 1].sync),
				       sync_effect(read->sync), later, LINK_PART };
	}
}

static void link_reads(struct syncs *syncs, const struct channel *channel)
{
	for (size_t i = 0; i < channel->reads.count; i++) {
		size_t first = find_byte(&channel->writes, bytes_of_first(&channel->reads, i));
		const struct sync *write = find_write(channel, channel->reads.items[i].sync, first);

		link_wake(syncs, write, channel->reads.items[i].sync);
		if (write && first < channel->writes.count &&
		    write == channel->writes.items[first].sync)
			link_parts(syncs, channel, i, first);
	}
}

/* The read that made room for what was waiting until this wake, or NULL. */
static const struct sync *find_read(const struct channel *channel, const struct sync *wake)
{
	size_t count = count_by(&channel->reads, wake->time);

	return count && channel->reads.items[count - 1].sync->time >= wake->began
		       ? channel->reads.items[count - 1].sync
		       : NULL;
}

static void link_writes(struct syncs *syncs, const struct channel *channel)
{
	uint64_t room = channel->is_pipe ? PIPE_ROOM : SOCKET_ROOM;

	array_for_each(write, &channel->writes) {
		uint64_t taken = bytes_read_by(channel, write->sync->time);

		room = MAX(room, write->until - MIN(taken, write->until));
	}
	array_for_each(write, &channel->writes) {
		struct sync *wake = write->sync;
		size_t later = count_by(&channel->reads, wake->time);

		if (write->until > room) {
			size_t needed = find_byte(&channel->reads, write->until - room - 1);

			if (needed < channel->reads.count)
				syncs_link(syncs, channel->reads.items[needed].sync, wake,
					   LINK_WAKE);
		}
		syncs_explain(syncs, wake, find_read(channel, wake));

		/* The reader may be slower to return than the writer. */
		if (later < channel->reads.count &&
		    channel->reads.items[later].sync->began < wake->time)
			wake->flags |= SYNC_IS_EXPLAINED;
	}
}

static const struct sync *latest_by(const sync_array *list, uint64_t time)
{
	size_t later = search_first(i, 0, list->count, list->items[i]->time > time);

	return later ? list->items[later - 1] : NULL;
}

/* A channel ends when it is closed, or when a process that has it does. */
static void link_end(struct syncs *syncs, const struct channel *channel, struct sync *wake)
{
	const struct sync *close = latest_by(&channel->closes, wake->time);
	const struct sync *exit = latest_by(&syncs->exits, wake->time);
	size_t written = count_by(&channel->writes, wake->time);
	const struct sync *write = written ? channel->writes.items[written - 1].sync : NULL;
	const struct thread *threads = syncs->trace->threads.items;

	syncs_link(syncs, write, wake, LINK_WAKE);
	if (close && close->thread == wake->thread)
		close = NULL;
	if (exit &&
	    ((close && (close->time > exit->time || close->time >= wake->began)) ||
	     !((write && threads[write->thread].of_process.number ==
				 threads[exit->thread].of_process.number) ||
	       (exit->time + CLOSING >= wake->time && wake->time - wake->began >= SYNC_SLEPT))))
		exit = NULL;
	if (!exit) {
		link_wake(syncs, close, wake);
		return;
	}
	syncs_explain(syncs, wake, exit);
	*array_add(&syncs->links) =
		(struct link){ sync_effect(exit), sync_effect(wake),
			       MIN(wake->time - MAX(exit->time, wake->began), CLOSING),
			       LINK_DELAY };
}

static void link_endings(struct syncs *syncs, const struct channel *channel)
{
	array_for_each(place, &channel->endings) {
		struct sync *wake = *place;
		uint64_t taken = bytes_read_by(channel, wake->time);
		const struct sync *cause = NULL;

		if (wake->outcome == OUTCOME_WRITABLE)
			cause = find_read(channel, wake);
		else if (wake->detail == CAUSE_POLL)
			cause = find_write(channel, wake, find_byte(&channel->writes, taken));
		if (cause)
			link_wake(syncs, cause, wake);
		else if (wake->outcome != OUTCOME_WRITABLE)
			link_end(syncs, channel, wake);
	}
}

/* Processes that read a channel under a lock are the workers of a pool. */
static void find_pickups(struct syncs *syncs, const struct channel *channel)
{
	size_t before = syncs->pickups.count;
	bool has_several = false;

	array_for_each(read, &channel->reads) {
		const struct sync *acquire = sync_before(read->sync);

		if (sync_is_wake(acquire, CAUSE_POLL))
			acquire = sync_before(acquire);
		if (acquire->type != SYNC_ACQUIRE || !(acquire->object & SYNC_SHARED) ||
		    acquire->partner == NO_SYNC)
			continue;
		*array_add(&syncs->pickups) = (struct pickup){ read->sync, syncs->queue_count };
		has_several |= read->sync->thread != channel->reads.items[0].sync->thread;
	}
	syncs->queue_count += has_several;
	syncs->pickups.count = has_several ? syncs->pickups.count : before;
}

void channels_link(struct syncs *syncs)
{
	struct channels channels = { .syncs = syncs };

	syncs_for_each(sync, syncs) {
		if (sync->type == SYNC_PAIR) {
			add_pair(&channels, sync->object, sync->extra);
			add_pair(&channels, sync->extra, sync->object);
		} else if (sync->type == SYNC_CLOSE) {
			struct channel *channel = channel_of(&channels, sync->object);

			*array_add(&channel->closes) = sync;
		} else if (sync_is_wake(sync, CAUSE_FILE)) {
			sync->reason = REASON_FILE;
		} else if (sync_is_wake(sync, CAUSE_READ) || sync_is_wake(sync, CAUSE_WRITE) ||
			   sync_is_wake(sync, CAUSE_POLL)) {
			take_wake(&channels, sync);
		}
	}
	array_for_each(channel, &channels.list) {
		array_sort(&channel->writes, compare_beginnings);
		add_up(&channel->writes);
		add_up(&channel->reads);
		link_reads(syncs, channel);
		link_writes(syncs, channel);
		link_endings(syncs, channel);
		find_pickups(syncs, channel);
		free(channel->writes.items);
		free(channel->reads.items);
		free(channel->endings.items);
		free(channel->closes.items);
	}
	map_free(&channels.list);
	map_free(&channels.pairs);
}
