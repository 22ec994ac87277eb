#include "utils/gate/ledger.h"

struct ledger ledger_new(struct meters *meters)
{
	struct ledger ledger = { .meters = meters };

	array_add(&ledger.accounts);
	return ledger;
}

static uint32_t add_account(struct ledger *ledger, uint32_t parent, uint32_t scope,
			    uint32_t function)
{
	if (!ledger->spare.count) {
		*array_add(&ledger->spare) = (uint32_t)ledger->accounts.count;
		array_add(&ledger->accounts);
	}

	uint32_t index = ledger->spare.items[--ledger->spare.count];
	struct account *account = ledger_at(ledger, index);

	*account = (struct account){
		.bill.charges = { account->bill.charges.items, 0, account->bill.charges.capacity },
		.parent = parent,
		.scope = scope,
		.function = function,
		.is_live = true,
	};
	return index;
}

static void settle(struct ledger *ledger, uint32_t index)
{
	struct account *account = ledger_at(ledger, index);
	struct meters *meters = ledger->meters;

	if (account->parent && account->parent != index) {
		bill_merge(&ledger_at(ledger, account->parent)->bill, &account->bill,
			   meters->scratch);
		ledger_at(ledger, account->parent)->fed += account->fed;
		ledger_at(ledger, account->parent)->doubts |= account->doubts;
	}
	meters->patterns.items[account->scope].scope_doubts |= account->doubts;
	bill_merge(&account->bill, &account->guests, meters->scratch);
	free(account->guests.charges.items);
	if (account->shared)
		bill_merge(&ledger_at(ledger, account->shared)->bill, &account->bill,
			   meters->scratch);
	else if (account->scope)
		meters_judge(meters, &account->bill, account->scope, account->function,
			     account->holders ? account->holders : 1);
	account->is_live = false;
	*array_add(&ledger->spare) = index;
}

struct place ledger_enter(struct ledger *ledger, const struct place *caller,
			  const struct turn *turn)
{
	struct meters *meters = ledger->meters;
	bool is_own = turn->site && meters->trace->sites.items[turn->site].is_own;

	return (struct place){
		.account = caller->account,
		.node = tree_child(&meters->paths, caller->node, turn->function),
		.own_site = is_own ? turn->site : caller->own_site,
	};
}

void ledger_charge(struct ledger *ledger, struct bill *bill, const struct place *place,
		   const struct turn *turn)
{
	const struct concern *concern = meters_concern(ledger->meters, turn->function);
	uint64_t site = place->own_site ? place->own_site : turn->site;

	array_for_each(pattern, &concern->callees)
		bill_add(bill,
			 &(struct charge){
				 *pattern, 1, { place->node, 1 }, { site << 32 | place->node, 1 } },
			 ledger->meters->scratch);
}

static bool is_open(const struct ledger *ledger, uint32_t innermost, uint32_t scope)
{
	const struct account *account = ledger_at(ledger, innermost);

	while (account->scope && account->scope != scope)
		account = ledger_at(ledger, account->parent);
	return account->scope;
}

static uint32_t *shared_of(struct ledger *ledger, const struct turn *turn, uint32_t scope)
{
	const uint64_t key[] = { (uintptr_t)turn->thread, turn->lane, turn->function, scope };

	return map_at(&ledger->shared, key, sizeof(key));
}

void ledger_open(struct ledger *ledger, struct place *place, const struct turn *turn)
{
	const struct concern *concern = meters_concern(ledger->meters, turn->function);

	/* A collection runs by chance, and so spends nothing of what it interrupts. */
	if (concern->is_collection)
		place->account = NO_ACCOUNT;

	uint32_t outer = place->account;

	array_for_each(scope, &concern->scopes) {
		if (is_open(ledger, outer, *scope))
			continue;

		uint32_t shared = turn->is_resume ? *shared_of(ledger, turn, *scope) : NO_ACCOUNT;

		place->account = add_account(ledger, place->account, *scope, turn->function);
		place->opened++;
		if (ledger_at(ledger, shared)->suspended) {
			ledger_at(ledger, shared)->suspended--;
			ledger_at(ledger, place->account)->shared = shared;
		}
	}
}

static void suspend(struct ledger *ledger, uint32_t index, const struct turn *turn)
{
	if (!ledger_at(ledger, index)->shared) {
		uint32_t scope = ledger_at(ledger, index)->scope,
			 *shared = shared_of(ledger, turn, scope);

		if (!*shared)
			*shared = add_account(ledger, NO_ACCOUNT, scope, turn->function);
		ledger_at(ledger, index)->shared = *shared;
		ledger_at(ledger, *shared)->holders++;
	}
	ledger_at(ledger, ledger_at(ledger, index)->shared)->suspended++;
}

static void close_scope(struct ledger *ledger, uint32_t index, const struct turn *turn)
{
	if (turn->is_suspension)
		suspend(ledger, index, turn);

	struct account *account = ledger_at(ledger, index);
	struct account *shared = account->shared ? ledger_at(ledger, account->shared) : NULL;

	account->end = turn->time;
	if (account->fed && !account->is_kept)
		ledger->meters->patterns.items[account->scope].scope_doubts |= DOUBT_WORKER;
	if (!account->is_kept)
		settle(ledger, index);
	if (!shared)
		return;
	shared->is_kept |= account->is_kept;
	if (shared->suspended || *shared_of(ledger, turn, account->scope) != account->shared)
		return;
	*shared_of(ledger, turn, account->scope) = NO_ACCOUNT;
	if (!shared->is_kept)
		settle(ledger, account->shared);
}

void ledger_close(struct ledger *ledger, const struct place *place, const struct turn *turn)
{
	for (uint32_t i = 0, index = place->account; i < place->opened; i++) {
		uint32_t parent = ledger_at(ledger, index)->parent;

		close_scope(ledger, index, turn);
		index = parent;
	}
}

uint32_t ledger_begin_work(struct ledger *ledger, uint32_t parent)
{
	return add_account(ledger, parent, NO_PATTERN, 0);
}

void ledger_end_work(struct ledger *ledger, uint32_t account)
{
	if (!ledger_at(ledger, account)->is_kept)
		settle(ledger, account);
}

void ledger_keep(struct ledger *ledger, uint32_t account)
{
	for (; account && !ledger_at(ledger, account)->is_kept;
	     account = ledger_at(ledger, account)->parent)
		ledger_at(ledger, account)->is_kept = true;
}

number_array ledger_order(struct ledger *ledger)
{
	struct account *accounts = ledger->accounts.items;
	AUTO_FREE uint32_t *children = memory_zeroed(ledger->accounts.count, sizeof(*children));
	number_array order = { 0 };

	array_for_each(account, &ledger->accounts) {
		if (!account->is_live || !accounts[account->parent].is_live)
			account->parent = NO_ACCOUNT;
		children[account->parent]++;
	}
	for (uint32_t i = 1; i < ledger->accounts.count; i++)
		if (accounts[i].is_live && !children[i])
			*array_add(&order) = i;
	for (size_t i = 0; i < order.count; i++) {
		uint32_t parent = accounts[order.items[i]].parent;

		if (parent && !--children[parent])
			*array_add(&order) = parent;
	}
	for (uint32_t i = 1; i < ledger->accounts.count; i++) {
		if (children[i]) {
			accounts[i].parent = NO_ACCOUNT;
			*array_add(&order) = i;
		}
	}
	return order;
}

void ledger_end(struct ledger *ledger)
{
	AUTO_FREE number_array order = ledger_order(ledger);

	array_for_each(index, &order)
		if (!ledger_at(ledger, *index)->holders)
			settle(ledger, *index);
	array_for_each(index, &order)
		if (ledger_at(ledger, *index)->holders)
			settle(ledger, *index);
	array_for_each(account, &ledger->accounts)
		free(account->bill.charges.items);
	free(ledger->accounts.items);
	free(ledger->spare.items);
	map_free(&ledger->shared);
}
