/* How much this process, and a program that it starts, can run at once. */
#pragma once

#include <stdint.h>

/* In thousandths of a core, at least 1. */
uint32_t cores_available(void);
