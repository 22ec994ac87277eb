#include "utils/record/ledger.h"

#include <sys/param.h>

#include "utils/format/attach.h"
#include "utils/format/checksum.h"
#include "utils/format/event.h"
#include "utils/format/log.h"

#define MAX_MEMO_SIZE ((uint64_t)1 << 30)

struct name {
	struct {
		uint32_t is_module, id;
	} key;
	uint64_t sum;
};

typedef ARRAY(struct name) name_array;

/* A function is the same one with and without its public name, which may come late. */
static uint64_t sum_of(struct log_record record)
{
	uint64_t sum = checksum(record.type, record.numbers, LOG_MAX_NUMBERS);

	if (record.type == LOG_FUNCTION)
		record.strings[FUNCTION_PUBLIC_NAME] = log_text("");
	for (size_t i = 0; i < LOG_MAX_STRINGS; i++)
		sum = checksum_bytes(sum, record.strings[i].text, record.strings[i].length + 1);
	return sum;
}

/* `variable` is the address of a pointer to a struct log_memo. */
static void read_memo(const struct peer *peer, uint64_t variable, name_array *names)
{
	uint64_t address = 0;
	struct log_memo memo;
	struct log_record record;

	if (!peer_read(peer, variable, &address, sizeof(address)) || !address ||
	    !peer_read(peer, address, &memo, sizeof(memo)) || memo.used > MAX_MEMO_SIZE)
		return;

	AUTO_FREE char *bytes = memory_zeroed(memo.used + 1, 1);

	if (!peer_read(peer, address + sizeof(memo), bytes, memo.used))
		return;
	for (size_t at = 0; log_decode(bytes, memo.used, &at, &record) == LOG_OK;) {
		bool is_module = record.type == LOG_MODULE;
		uint64_t id = record.numbers[is_module ? MODULE_NUMBER : FUNCTION_ID];

		if (id <= EVENT_MAX_ID && (is_module || record.type == LOG_FUNCTION ||
					   record.type == LOG_NATIVE || record.type == LOG_SITE))
			*array_add(names) =
				(struct name){ { is_module, (uint32_t)id }, sum_of(record) };
	}
}

static name_array read_names(const struct peer *peer, uint64_t status)
{
	struct attach_status copy;
	name_array names = { 0 };

	if (peer_read(peer, status, &copy, sizeof(copy)))
		for (size_t i = 0; i < COUNT_OF(copy.memos); i++)
			read_memo(peer, (uintptr_t)copy.memos[i], &names);
	return names;
}

static uint32_t *highest_like(struct ledger *ledger, const struct name *name)
{
	return name->key.is_module ? &ledger->modules : &ledger->functions;
}

void ledger_note(struct ledger *ledger, const struct peer *peer, uint64_t status)
{
	AUTO_FREE name_array names = read_names(peer, status);

	array_for_each(name, &names)
		*highest_like(ledger, name) = MAX(*highest_like(ledger, name), name->key.id);
}

bool ledger_admit(struct ledger *ledger, const struct peer *peer, uint64_t status)
{
	AUTO_FREE name_array names = read_names(peer, status);

	array_for_each(name, &names) {
		const uint64_t *known = map_find(&ledger->admitted, &name->key, sizeof(name->key));

		if (name->key.id > *highest_like(ledger, name) || (known && *known != name->sum))
			return false;
	}
	array_for_each(name, &names)
		*map_at(&ledger->admitted, &name->key, sizeof(name->key)) = name->sum;
	return true;
}

void ledger_free(struct ledger *ledger)
{
	map_free(&ledger->admitted);
}
