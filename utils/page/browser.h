/* Showing a file in the user's browser. */
#pragma once

#include "utils/base/error.h"

/* Runs $BROWSER, or else on a desktop xdg-open. To have neither is no failure. */
bool browser_open(const char *path, struct error *error);
