/* What this CPU's assembly does; see libmcount/native/recent.h. */
#pragma once

#include "arch/common/hot.h"

#define HOT_HAS_SITES 1	   /* it takes the calls that have HANDLE_SITED */
#define HOT_HAS_EVALUATE 1 /* it has arch_evaluate(); see libmcount/python/frame_hook.h */
