/* Macros for the assembly files. */

/* Hints by their numbers, which any assembler takes. A CPU that lacks one does nothing. */
#define BTI_C hint 34
#define XPACLRI hint 7
#define PACIA1716 hint 8
#define PACIB1716 hint 10

.macro FUNCTION name, visibility=hidden
	.text
	.balign 16
	.globl \name
	.ifc \visibility, hidden
	.hidden \name
	.endif
	.type \name, %function
\name:
	.cfi_startproc
	BTI_C
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro ADDRESS register, symbol
	adrp \register, \symbol
	add \register, \register, :lo12:\symbol
.endm

/* Loads from a variable. `page` takes its page's address, and may be the same register. */
.macro LOAD instruction, register, page, symbol
	adrp \page, \symbol
	\instruction \register, [\page, :lo12:\symbol]
.endm

/* Makes a frame record, on which the CFA is then based. */
.macro ENTER_FRAME
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
	.cfi_def_cfa_register x29
.endm

.macro LEAVE_FRAME
	mov sp, x29
	.cfi_def_cfa_register sp
	ldp x29, x30, [sp], 16
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
.endm

	.section .note.GNU-stack, "", %progbits

	/* Says that every function here has a landing pad: NT_GNU_PROPERTY_TYPE_0, with BTI. */
	.section .note.gnu.property, "a", %note
	.balign 8
	.long 4, 16, 5
	.asciz "GNU"
	.long 0xc0000000, 4, 1, 0
