/*
 * A stop makes a blocking write or MSG_WAITALL read return the count so far, which a program that
 * takes no signals need not expect. This sends such a thread to the stub, which transfers the rest
 * and returns the whole count. The stub needs no tracer.
 */
#pragma once

#include "utils/record/tracee.h"

/* Whether a thread that has been looked at can be stopped, if transfer_carry_on() follows. */
bool transfer_survives_stop(const struct tracee *tracee);

/*
 * For a thread that has just stopped, in any call or none. Changes `tracee->registers` if need be.
 * Returns them as the program knows them: as if still blocked in its own call, and not in the stub.
 */
machine_registers transfer_carry_on(struct tracee *tracee, const struct peer *peer);
