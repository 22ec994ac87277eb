/* Whether another process's seccomp filters would let xtrace's runtime live in it. */
#pragma once

#include "utils/record/peer.h"

/* False if a filter may kill the process for one of the runtime's calls, or if that is unknown. */
bool confinement_check(const struct peer *peer, struct error *error);
