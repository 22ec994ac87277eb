/* Where in another process the stub of arch/common/attach.h goes. */
#pragma once

#include "arch/common/attach.h"
#include "utils/record/peer.h"

/* The same place each time, after the end of some binary's code. 0 if there is no room. */
uint64_t stub_find_place(const struct peer *peer);

/* This does no harm if the stub is there already, and in use. */
bool stub_write(const struct peer *peer, uint64_t place);

/* Where the process has one of the stub's labels. */
static inline uint64_t stub_address(uint64_t place, const char *label)
{
	return place + (uint64_t)(label - machine_stub);
}
