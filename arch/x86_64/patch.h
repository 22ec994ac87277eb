/* What the helper and the runtime must agree on about patches. */
#pragma once

/* Of the jump that replaces an entry. */
#define ARCH_PATCH_SIZE 5

/* Of the call to the hook with which a trampoline begins. */
#define ARCH_HOOK_SIZE 6
