#include "utils/gate/workers.h"

#include "utils/trace/roles.h"

/* A worker's loop is so near to its strand's start. Further in, a queue holds such as connections.
 */
#define LOOP_DEPTH 3

/* Work that does a thing once is no loop. */
#define LOOP_TURNS 2

enum deed {
	DEED_UNKNOWN,
	DEED_NONE,

	/* These count unless a scheduler calls them, as Queue.get() calls Condition.wait(). */
	DEED_FEEDS,
	DEED_TAKES,
	DEED_WAITS,
	DEED_SLEEPS, /* any work may, so it counts only in work that never returns */
	DEED_GIVES_NO_TICKET,

	DEED_RUNS_LOOP,
	DEED_RUNS_LOOP_ONCE, /* its call of the last is no sign of a worker */
	DEED_TAKES_IN_LOOP,
	DEED_GIVES_TO_PROCESS,
	DEED_SERVES,
	DEED_BEGINS_REQUEST,
};

/* The names are patterns, as in rules. */
static const struct {
	const char *name;
	enum deed deed;
} functions[] = {
	{ "*[qQ]ueue.put", DEED_FEEDS },
	{ "*[qQ]ueue.put_nowait", DEED_FEEDS },
	{ "Memory*Send*.send", DEED_FEEDS },
	{ "Memory*Send*.send_nowait", DEED_FEEDS },
	{ "asyncio.tasks.run_coroutine_threadsafe", DEED_FEEDS },
	{ "*[qQ]ueue.get", DEED_TAKES },
	{ "*[qQ]ueue.get_nowait", DEED_TAKES },
	{ "Memory*Receive*.receive", DEED_TAKES },
	{ "*Receive[CS]*.__anext__", DEED_TAKES },
	{ "Condition.wait", DEED_WAITS },
	{ "Condition.wait_for", DEED_WAITS },
	{ "Event.wait", DEED_WAITS },
	{ "sleep", DEED_SLEEPS },
	{ "select", DEED_SLEEPS },
	{ "*Semaphore.acquire", DEED_SLEEPS },
	{ "socket.recv*", DEED_SLEEPS },
	{ "StreamReader.read*", DEED_SLEEPS },
	{ "*Loop.call_soon", DEED_GIVES_NO_TICKET },
	{ "*Loop.call_soon_threadsafe", DEED_GIVES_NO_TICKET },
	{ "*Loop.call_later", DEED_GIVES_NO_TICKET },
	{ "*Loop.call_at", DEED_GIVES_NO_TICKET },
	{ "add_done_callback", DEED_GIVES_NO_TICKET },
	{ "_thread.start_new*", DEED_GIVES_NO_TICKET },
	{ "gevent.threadpool.*.spawn", DEED_GIVES_NO_TICKET },
	{ "*Loop.run_forever", DEED_RUNS_LOOP },
	{ "*Loop.run_until_complete", DEED_RUNS_LOOP_ONCE },
	{ "asyncio.tasks.run_coroutine_threadsafe.*callback", DEED_TAKES_IN_LOOP },
	{ "ProcessPoolExecutor.submit", DEED_GIVES_TO_PROCESS },
	{ "BaseProcess.start", DEED_GIVES_TO_PROCESS },
	{ "multiprocessing.pool.Pool._check_running", DEED_GIVES_TO_PROCESS },
	{ "serve_forever", DEED_SERVES },
	{ "*[sS]ocket*.accept", DEED_SERVES },
	{ "*Loop.create_server", DEED_SERVES },
	{ "*Loop.create_unix_server", DEED_SERVES },
	{ "BlockingPortal.sleep_until_stopped", DEED_SERVES },
	{ "uvicorn.*.on_response_complete", DEED_BEGINS_REQUEST },
};

struct worker {
	uint32_t account;
	uint64_t busy_until;
	uint64_t taken; /* 0 if it gets work in some way that cannot be counted */
};

struct workers workers_new(struct ledger *ledger, const uint16_t *roles)
{
	struct workers workers = {
		ledger, roles, .deeds = memory_zeroed(ledger->meters->trace->functions.count, 1)
	};

	for (uint32_t i = 0; i < COUNT_OF(functions); i++)
		globs_add(&workers.index, functions[i].name, i);
	return workers;
}

static const struct function *function_at(const struct workers *workers, uint32_t index)
{
	return &workers->ledger->meters->trace->functions.items[index];
}

static enum deed deed_of(struct workers *workers, uint32_t function)
{
	if (!workers->deeds[function]) {
		uint32_t row = globs_find_last(&workers->index,
					       function_at(workers, function)->name, NO_ALIASES);

		workers->deeds[function] = workers->roles[function] & ROLE_HUB ? DEED_SERVES
					   : row == GLOBS_NONE		       ? DEED_NONE
							       : functions[row].deed;
	}
	return workers->deeds[function];
}

/* A worker's own items are mostly answers, but in the standard library's pools they are work too.
 */
static void feed(struct workers *workers, const struct workers_frame *caller,
		 const struct habits *habits, uint32_t index)
{
	struct account *account = ledger_at(workers->ledger, index);

	if (index &&
	    (account->scope || !habits->takes || function_at(workers, caller->function)->is_stdlib))
		account->fed++;
}

struct workers_frame workers_enter(struct workers *workers, const struct workers_frame *caller,
				   uint32_t function, struct habits *habits, uint32_t account)
{
	enum deed deed = deed_of(workers, function);
	struct workers_frame frame = {
		.function = function,
		.depth =
			(caller ? caller->depth : 0) + !(workers->roles[function] & ROLE_SCHEDULES),
		.is_in_loop = (caller && caller->is_in_loop) || deed == DEED_RUNS_LOOP ||
			      deed == DEED_RUNS_LOOP_ONCE,
		.begins_request = (caller && caller->begins_request) || deed == DEED_BEGINS_REQUEST,
	};

	if (deed == DEED_NONE)
		return frame;

	bool is_by_program = caller && !(workers->roles[caller->function] & ROLE_SCHEDULES) &&
			     deed_of(workers, caller->function) != deed;
	bool is_near = is_by_program && caller->depth <= LOOP_DEPTH;

	if (deed == DEED_FEEDS && is_by_program)
		feed(workers, caller, habits, account);
	if (account &&
	    (deed == DEED_GIVES_TO_PROCESS || (deed == DEED_GIVES_NO_TICKET && is_by_program &&
					       !function_at(workers, caller->function)->is_stdlib)))
		ledger_at(workers->ledger, account)->doubts |= DOUBT_NO_TICKET;
	frame.is_take = (deed == DEED_TAKES && is_near) || deed == DEED_TAKES_IN_LOOP;
	habits->takes += frame.is_take;
	habits->waits += deed == DEED_WAITS && is_near;
	habits->sleeps += deed == DEED_SLEEPS && is_near;
	habits->serves |= deed == DEED_SERVES;
	habits->runs_loop |=
		deed == DEED_TAKES_IN_LOOP ||
		(deed == DEED_RUNS_LOOP &&
		 (!caller || deed_of(workers, caller->function) != DEED_RUNS_LOOP_ONCE));
	return frame;
}

void workers_leave(const struct workers_frame *frame, struct habits *habits, bool has_returned,
		   uint64_t time)
{
	if (!frame->is_take)
		return;
	habits->taken += has_returned;
	habits->last_take = time;
}

/*
 * A worker that is told to stop, and answers, has left its queue before the caller goes on. Whether
 * its thread has ended by then is a race, so the time of its last take is what counts.
 */
void workers_end(struct workers *workers, const struct habits *habits, uint32_t account,
		 bool has_returned, uint64_t time)
{
	bool takes = habits->takes >= LOOP_TURNS;
	bool polls = habits->waits >= LOOP_TURNS || (habits->sleeps >= LOOP_TURNS && !has_returned);

	if (!takes && !polls && !habits->serves && !habits->runs_loop)
		return;
	ledger_keep(workers->ledger, account);
	*array_add(&workers->found) = (struct worker){
		.account = account,
		.busy_until = takes && has_returned && !habits->serves && !habits->runs_loop
				      ? habits->last_take
				      : time,
		.taken = habits->serves ? 0 : habits->taken,
	};
}

/* Of an account and all those beneath it. */
struct items {
	uint64_t fed;
	uint64_t taken;
};

static void find_owner(struct ledger *ledger, const struct worker *worker,
		       const struct items *items)
{
	uint32_t *parent = &ledger_at(ledger, worker->account)->parent;

	for (; *parent; *parent = ledger_at(ledger, *parent)->parent) {
		const struct account *starter = ledger_at(ledger, *parent);

		if (!starter->scope)
			continue;
		if (worker->busy_until <= starter->end ||
		    (worker->taken && items[*parent].fed >= items[*parent].taken))
			return;
		ledger->meters->patterns.items[starter->scope].scope_doubts |= DOUBT_WORKER;
	}
}

/* Doubts the patterns that are called in workers, and the scopes that feed workers not their own.
 */
static void add_doubts(struct workers *workers, const number_array *order,
		       const struct items *items)
{
	struct ledger *ledger = workers->ledger;
	struct meter_pattern *patterns = ledger->meters->patterns.items;
	AUTO_FREE bool *is_in_worker = memory_zeroed(ledger->accounts.count, sizeof(*is_in_worker));

	array_for_each(worker, &workers->found)
		is_in_worker[worker->account] = true;
	for (size_t i = order->count; i--;) {
		uint32_t index = order->items[i];
		const struct account *account = ledger_at(ledger, index);

		is_in_worker[index] |= is_in_worker[account->parent];
		array_for_each(charge, &account->bill.charges)
			patterns[charge->pattern].callee_doubts |=
				is_in_worker[index] ? DOUBT_WORKER : 0;
		if (items[index].fed > items[index].taken)
			patterns[account->scope].scope_doubts |= DOUBT_WORKER;
	}
}

void workers_finish(struct workers *workers)
{
	struct ledger *ledger = workers->ledger;
	AUTO_FREE number_array order = ledger_order(ledger);
	AUTO_FREE struct items *items = memory_zeroed(ledger->accounts.count, sizeof(*items));

	array_for_each(worker, &workers->found)
		items[worker->account].taken = worker->taken;
	array_for_each(index, &order) {
		const struct account *account = ledger_at(ledger, *index);

		items[*index].fed += account->fed;
		items[account->parent].fed += items[*index].fed;
		items[account->parent].taken += items[*index].taken;
	}
	add_doubts(workers, &order, items);
	array_for_each(worker, &workers->found)
		find_owner(ledger, worker, items);
	free(workers->deeds);
	free(workers->found.items);
	globs_free(&workers->index);
}
