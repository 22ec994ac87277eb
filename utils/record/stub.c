#include "utils/record/stub.h"

#include <unistd.h>

/* The rest of the last page of code is unused. Only these binaries are sure to stay loaded. */
uint64_t stub_find_place(const struct peer *peer)
{
	const struct peer_object *const lasting[] = {
		peer_library(peer, "libc.so.6"),
		peer_exporter(peer, "_rtld_global"),
		peer_object_at(peer, peer_auxiliary(peer, AT_PHDR)),
	};
	uint64_t page = (uint64_t)getpagesize(), size = (uint64_t)(machine_stub_end - machine_stub);

	for (size_t i = 0; i < COUNT_OF(lasting); i++) {
		uint64_t end = lasting[i] ? lasting[i]->code_end : 0, room = -end % page;

		if (room >= size + sizeof(uint64_t))
			return (end + room - size) & -sizeof(uint64_t);
	}
	return 0;
}

bool stub_write(const struct peer *peer, uint64_t place)
{
	return peer_write(peer, place, machine_stub, (size_t)(machine_stub_end - machine_stub));
}
