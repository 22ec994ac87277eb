/* Wrappers of libc's prctl(), and of syscall(), which serves the calls that have no function. */
#pragma once

/* Makes a look-up in libc itself, as by ctypes.CDLL("libc.so.6"), find the wrappers too. */
void syscall_cover_libc(void);
