/*
 * The process that records and judges for one pytest process; python/xtrace/_pytest_agent.py is its
 * client. It is started as "xtrace serve-pytest ROOT TEMPORARY BASELINES", with three folders.
 *
 * A request on standard input is a count, a ticket and so many words, each ended by a NUL. The
 * first word names a task. The answer is the ticket, a path or a JSON object, and a NUL. If the
 * task has failed, the object has the member "error".
 */
#pragma once

#define PYTEST_SERVER_COMMAND "serve-pytest"

/* Returns at the end of the input, however pytest has ended, with all stored and cleared up. */
int pytest_server_run(char **folders);
