/* The beginning and the end of a process into which the runtime was preloaded. */
#pragma once

/* Joins the recording that the environment names, if there is one. */
void preload_start(void);
