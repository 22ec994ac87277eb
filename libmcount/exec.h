/* Keeps the runtime in the environment of every program that this process executes. */
#pragma once

/* Finds libc's functions ahead of time: a forked child cannot safely ask the loader. */
void exec_setup(void);

/* The value of the last entry that starts with `prefix`, such as "PATH=", or NULL. */
const char *exec_variable(char *const environment[], const char *prefix);
