/* What the helper and the runtime must agree on about patches. */
#pragma once

/* Of the jump that replaces an entry. */
#define ARCH_PATCH_SIZE 5

/*
 * How a trampoline begins, up to the displacement of the place that holds the hook's address:
 * mov %r11, -80(%rsp); lea 6(%rip), %r11; jmp *place(%rip)
 */
#define ARCH_HOOK_CODE "\x4c\x89\x5c\x24\xb0\x4c\x8d\x1d\x06\0\0\0\xff\x25"
#define ARCH_HOOK_SIZE 18
