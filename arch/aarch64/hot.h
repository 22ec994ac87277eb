/* What this CPU's assembly does; see libmcount/native/recent.h. */
#pragma once

#include "arch/common/hot.h"

#define HOT_HAS_SITES 0	   /* it leaves the calls that have HANDLE_SITED to the C */
#define HOT_HAS_EVALUATE 0 /* it leaves the frame hook to the C */
