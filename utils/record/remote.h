/* Controlling a running recording from another process, through its data directory. */
#pragma once

#include "utils/base/error.h"
#include "utils/format/control.h"

struct remote {
	char *header_path;
	int fd; /* of the control file */
	struct control *control;
};

/* Either way, close it. */
bool remote_open(struct remote *remote, const char *directory, struct error *error);
void remote_close(struct remote *remote);

bool remote_start(struct remote *remote, struct error *error);
void remote_stop(struct remote *remote);

/* Has the recorder copy the trace into an empty directory, and waits for it. */
bool remote_snapshot(struct remote *remote, const char *path, struct error *error);
