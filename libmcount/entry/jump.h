/* Wraps longjmp, to close the frames that it leaves at the moment it does so. */
#pragma once

/* Finds libc's functions ahead of time: a signal handler cannot safely ask the loader. */
void jump_setup(void);
