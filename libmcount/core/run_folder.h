/*
 * The files of the run folder. They are opened by their paths when needed, and closed at once. A
 * process that has lost those paths, by setuid, chroot or a mount, gets them from the recorder.
 */
#pragma once

#include "utils/format/broker.h"

/* Room that a file's name needs after the folder's. */
#define RUN_FOLDER_NAME_ROOM 32

/* Opens a file for reading and writing; the control file's `number` is 0. Returns fd or -errno. */
int run_folder_open(enum broker_service file, uint32_t number, bool creates);

/* As sys_allocate(), for such a file. The recorder does it if a seccomp filter is in the way. */
long run_folder_allocate(enum broker_service file, uint32_t number, int fd, size_t from, size_t to);

/* Whether this process can open those files without the recorder. */
bool run_folder_is_in_reach(void);

/* Whether a program that this process executes could open them, by path or from the recorder. */
bool run_folder_can_be_joined(void);
