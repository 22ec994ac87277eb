/*
 * The runtime's own memcpy and memset. Compilers call these for structures of any size, even in a
 * hook, and libc's would change the vector registers that hold the traced function's arguments.
 */
#include "arch/macros.inc"

FUNCTION memcpy
	mov x3, x0
	b 2f
1:	ldp x4, x5, [x1], 16
	stp x4, x5, [x3], 16
2:	subs x2, x2, 16
	b.hs 1b
	tbz x2, 3, 3f
	ldr x4, [x1], 8
	str x4, [x3], 8
3:	ands x2, x2, 7
	b.eq 5f
4:	ldrb w4, [x1], 1
	strb w4, [x3], 1
	subs x2, x2, 1
	b.ne 4b
5:	ret
END memcpy

FUNCTION memset
	mov x3, x0
	and x1, x1, 0xff
	mov x4, 0x0101010101010101
	mul x1, x1, x4
	b 2f
1:	stp x1, x1, [x3], 16
2:	subs x2, x2, 16
	b.hs 1b
	tbz x2, 3, 3f
	str x1, [x3], 8
3:	ands x2, x2, 7
	b.eq 5f
4:	strb w1, [x3], 1
	subs x2, x2, 1
	b.ne 4b
5:	ret
END memset
