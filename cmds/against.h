/* xtrace check --against: the baseline comes from running the same command on another commit. */
#pragma once

#include "cmds/judging.h"

/*
 * Fills both sides, from so many runs of each, unless the command fails in the working tree. The
 * judging has just begun, and its baseline is the name of the commit.
 */
bool against_read_runs(struct judging *judging, uint64_t runs);
