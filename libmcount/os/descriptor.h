/* Working on a file when the program has used up its descriptors, as a busy server may. */
#pragma once

/*
 * Returns work(context), which opens and closes what it needs. If that gives -EMFILE, it is run
 * again in a clone that shares the program's memory but not its descriptors. So it must have had no
 * other effect, and must not ask who it is. For use inside runtime_call().
 */
long descriptor_run(long (*work)(void *), void *context);

/* In a clone that has its own copy of the descriptors: frees the first few, 0 to 2 among them. */
void descriptor_make_room(void);
