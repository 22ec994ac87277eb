/* Working on a file when the program has used up its descriptors, as a busy server may. */
#pragma once

/*
 * Returns work(context), which opens and closes what it needs. If `work` returns -EMFILE, it is run
 * again in a clone that shares the program's memory but not its descriptors. So a failed `work`
 * must have no effect, and `work` must not depend on its pid or tid. For use inside runtime_call().
 */
long descriptor_run(long (*work)(void *), void *context);

/* In a clone with its own descriptor table: closes the first few, and raises the soft limit. */
void descriptor_make_room(void);
