/*
 * The entry points of -pg code and of patches, and the way out through the return stubs.
 *
 * But for _mcount, which compilers take for an ordinary call, these keep every general register
 * except x16 and x17: with -fipa-ra a caller may rely on any other. The C code behind uses no vector
 * register. The hot path saves x9 to x15, and the way into C the rest of what saved.h lists.
 */
#include "arch/macros.inc"
#include "arch/patch.h"
#include "arch/saved.h"
#include "arch/stubs.h"
#include "arch/native.inc"

#define AT(number) [sp, 8 * (number)]
#define SAVED (8 * ARCH_SAVED_WORDS)
#define SLOT (8 * ARCH_SAVED_SLOT)

.macro MOVE_ARGUMENTS pair
	\pair x0, x1, AT(0)
	\pair x2, x3, AT(2)
	\pair x4, x5, AT(4)
	\pair x6, x7, AT(6)
.endm

/* x8 completes the pairs. */
.macro MOVE_HOT pair
	\pair x8, x9, AT(8)
	\pair x10, x11, AT(10)
	\pair x12, x13, AT(12)
	\pair x14, x15, AT(14)
.endm

.macro SAVE_HOT
	sub sp, sp, SAVED
	.cfi_def_cfa_offset SAVED
	MOVE_HOT stp
.endm

/* Each way out gives the next code's offset itself, as clang loses count at .cfi_restore_state. */
.macro RESTORE_HOT_AND instruction:vararg
	MOVE_HOT ldp
	add sp, sp, SAVED
	.cfi_def_cfa_offset 0
	\instruction
	.cfi_def_cfa_offset SAVED
.endm

/* Leaves the slot's address in x0. Here that is the position too. */
.macro SAVE_REST
	MOVE_ARGUMENTS stp
	add x0, sp, SLOT
	stp xzr, x17, AT(ARCH_SAVED_LOST)
	stp x18, x0, AT(18)
	stp x29, x30, AT(ARCH_SAVED_FP)
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	add x29, sp, 8 * ARCH_SAVED_FP
.endm

.macro RESTORE_REST
	MOVE_ARGUMENTS ldp
	ldp x17, x18, AT(ARCH_SAVED_RESUME)
	ldp x29, x30, AT(ARCH_SAVED_FP)
	.cfi_restore x29
	.cfi_restore x30
.endm

/* Before its first instruction, a trampoline has the displacement to its function. */
.macro FIND_START register
	ldursw \register, [x17, -(ARCH_HOOK_SIZE + 4)]
	add \register, \register, x17
	sub \register, \register, ARCH_HOOK_SIZE
.endm

/* The stub calls x17. Until then, x30 must show unwinders which stub this is. */
.macro GO_THROUGH_STUB
	sub x30, stub, ARCH_STUB_PAIRED
	RESTORE_HOT_AND br x30
.endm

/* A trampoline jumps here, with the address at which it goes on in x17, and x30 not signed. */
FUNCTION arch_patched_entry
	LOAD ldrb, w16, x16, native_is_dormant
	cbnz w16, 3f
	SAVE_HOT
	FIND_START t0
	FIND_FUNCTION t0, 1f
	ENTER patched, sp, SLOT, 1, GO_THROUGH_STUB, 2f, 1f
1:	SAVE_REST
	FIND_START x1
	mov x2, sp
	mov w3, 1
	bl native_enter
	mov stub, x0
	RESTORE_REST
	tst stub, ARCH_STUB_PAIRED
	b.eq 2f
	GO_THROUGH_STUB
2:	RESTORE_HOT_AND br x17
	.cfi_def_cfa_offset 0
3:	br x17
END arch_patched_entry

.macro RETURN_TO_CALLER
	RESTORE_HOT_AND ret
.endm

/* A stub comes here with its own start in x17, and this returns to the function's caller. */
FUNCTION arch_exit_trampoline
	add x17, x17, ARCH_STUB_AREA
	ldr x30, [x17]
	SAVE_HOT
	EXIT exit, SLOT, RETURN_TO_CALLER, 1f
1:	SAVE_REST
	bl native_exit
	RESTORE_REST
	RETURN_TO_CALLER
END arch_exit_trampoline

/* _mcount has a frame record above its saved words. */
#define MCOUNT_RECORD (8 * ARCH_SAVED_ALL_WORDS)
#define MCOUNT_FRAME (MCOUNT_RECORD + 16)

rule .req x17
caller_stack .req x8

/* As address_map_get(&slots_known, x30). A value that is not yet visible reads as 0. */
.macro FIND_RULE fail
	LOAD ldr, t2, t2, slots_known
	mov wt0, HOT_MAP_FACTOR & 0xffff
	movk wt0, HOT_MAP_FACTOR >> 16, lsl 16
	mul t0, t0, x30
	lsr t0, t0, HOT_MAP_SHIFT
	ldr thread, [t2, HOT_MAP_MASK]
.Lprobe:
	and t0, t0, thread
	add t1, t2, t0, lsl 4
	ldp t1, rule, [t1, HOT_MAP_KEY]
	cmp t1, x30
	b.eq .Lhas_key
	add t0, t0, 1
	cbnz t1, .Lprobe
	b \fail
.Lhas_key:
	cbz rule, \fail
	tbnz rule, HOT_SLOT_UNKNOWN_BIT, \fail
.endm

/* As slots_find(). */
.macro FIND_SLOT register
	ubfx \register, rule, HOT_SLOT_DEPTH_SHIFT, HOT_SLOT_SIZE_BITS
	sub \register, caller_stack, \register
.endm

.macro RETURN_TO_FUNCTION
	ldr x30, [sp, MCOUNT_RECORD + 8]
	add sp, sp, MCOUNT_FRAME
	.cfi_def_cfa_offset 0
	.cfi_restore x30
	ret
	.cfi_def_cfa_offset MCOUNT_FRAME
	.cfi_offset x30, -8
.endm

.macro PUT_STUB
	FIND_SLOT t0
	tbnz rule, HOT_SLOT_SIGNED_BIT, .Lsign
	str stub, [t0]
	RETURN_TO_FUNCTION
.endm

/* Called after the prologue, which has saved the return address; see libmcount/native/slots.h. */
FUNCTION _mcount, default
	sub sp, sp, MCOUNT_FRAME
	.cfi_def_cfa_offset MCOUNT_FRAME
	stp x29, x30, [sp, MCOUNT_RECORD]
	.cfi_offset x30, -8
	FIND_FUNCTION x30, 1f
	FIND_RULE 1f
	add caller_stack, sp, MCOUNT_FRAME
	tst rule, 1 << HOT_SLOT_FROM_FP_BIT
	csel caller_stack, x29, caller_stack, ne
	ubfx t0, rule, HOT_SLOT_OFFSET_SHIFT, HOT_SLOT_SIZE_BITS
	add caller_stack, caller_stack, t0
	FIND_SLOT t0
	ldr x30, [t0]
	XPACLRI
	ENTER mcount, caller_stack, -8, 0, PUT_STUB, 2f, 1f
1:	MOVE_ARGUMENTS stp
	str xzr, AT(ARCH_SAVED_LOST)
	str x29, AT(ARCH_SAVED_FP)
	.irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28
	str x\number, AT(ARCH_SAVED_X19 + \number - 19)
	.endr
	add x0, sp, SLOT
	ldr x1, [sp, MCOUNT_RECORD + 8]
	add x2, sp, MCOUNT_FRAME
	mov x3, x29
	add x29, sp, MCOUNT_RECORD
	.cfi_offset x29, -16
	bl slots_enter
	ldr x29, [sp, MCOUNT_RECORD]
	.cfi_restore x29
2:	RETURN_TO_FUNCTION

	/* As arch_sign(), whose registers `rule` and `stub` are. */
.Lsign:
	mov t1, rule
	mov x17, stub
	mov x16, caller_stack
	tbnz t1, HOT_SLOT_B_KEY_BIT, 3f
	PACIA1716
	b 4f
3:	PACIB1716
4:	str x17, [t0]
	b 2b
END _mcount
	.globl mcount
	.type mcount, %function
	.set mcount, _mcount

/*
 * A DWARF expression for the address of a stub's target.
 *
 * libgcc has no register for the pc, but gives x30 as the callee saved it, so perhaps signed. LLVM's
 * unwinder gives the pc, and an x30 that is left from elsewhere. So:
 * breg30(0), const8u(48 bits, less a stub's size), and;
 * dup, plus_uconst(MARK_AT), deref_size(4), const2u(MARK), eq, bra(7);
 * drop, bregx(32, 0), const1s(-SIZE), and;
 * const4u(AREA), plus
 */
#define TARGET_SIZE 37
#define TARGET                                                                                     \
	0x8e, 0, 0x0e, 256 - ARCH_STUB_SIZE, 255, 255, 255, 255, 255, 0, 0, 0x1a, 0x12, 0x23,      \
		ARCH_STUB_MARK_AT, 0x94, 4, 0x0a, ARCH_STUB_MARK & 255, ARCH_STUB_MARK >> 8, 0x29, \
		0x28, 7, 0, 0x13, 0x92, 32, 0, 0x09, 256 - ARCH_STUB_SIZE, 0x1a, 0x0c, 0, 0,       \
		(ARCH_STUB_AREA >> 16) & 255, ARCH_STUB_AREA >> 24, 0x22

/*
 * A stub's frame takes no stack, but libgcc tells frames apart by their CFA, so it gets one of its
 * own and the stack pointer is given separately; see arch_stub_aim(). Stub 0 is never used:
 * unwinders look up the address before a return address. Each half of the area has an FDE, since
 * valgrind warns of one that covers more than 5 MB.
 */
	.bss
	.balign 65536
	.globl arch_stubs
	.hidden arch_stubs
	.type arch_stubs, %object
arch_stubs:
	.rept 2
	.cfi_startproc simple
	.cfi_personality 0x1b, native_unwind /* pc-relative, 4 bytes */
	/* def_cfa_expression: TARGET, plus_uconst(8), deref, breg31(0), plus */
	.cfi_escape 0x0f, TARGET_SIZE + 6, TARGET, 0x23, 8, 0x06, 0x8f, 0, 0x22
	/* val_expression sp: breg31(0) */
	.cfi_escape 0x16, 31, 2, 0x8f, 0
	/* val_expression x30: TARGET, deref */
	.cfi_escape 0x16, 30, TARGET_SIZE + 1, TARGET, 0x06
	.skip ARCH_STUB_AREA / 2
	.cfi_endproc
	.endr
	.skip ARCH_STUB_AREA
	.size arch_stubs, . - arch_stubs
