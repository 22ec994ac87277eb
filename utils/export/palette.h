/* The colours of the exports that are pictures. */
#pragma once

#include "utils/format/log.h"

/* As 0xRRGGBB, to lie under black text. The shade goes from 0, the palest, to 1. */
uint32_t palette_colour(enum function_kind kind, double shade);
