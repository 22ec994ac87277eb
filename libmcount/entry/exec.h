/* Keeps the runtime in the environment of every program that this process executes. */
#pragma once

/* Finds libc's functions ahead of time: a forked child cannot safely ask the loader. */
void exec_setup(void);

/*
 * Returns the wrapper for pidfd_spawn or pidfd_spawnp; NULL for another name or if libc lacks it.
 * These are not exported, or a program that probes for them would find them on an older glibc.
 */
void *exec_unexported(const char *name);

/* For syscall(SYS_execve, ...) and syscall(SYS_execveat, ...). Returns -1 and sets errno. */
long exec_system_call(long number, const long words[]);

/* In a recording's first process: leaves a gap if xtrace itself started a static program. */
void exec_check_launched(void);
