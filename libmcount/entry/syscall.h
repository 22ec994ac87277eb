/* Wraps prctl() and syscall(), through which programs reach seccomp, rseq and execve. */
#pragma once

/* Makes a look-up in libc itself, as by ctypes.CDLL("libc.so.6"), find the wrappers too. */
void syscall_cover_libc(void);
