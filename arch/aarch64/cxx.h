/* What C++ code expects of a function of ours, where C cannot say it. */
#pragma once

/*
 * Defines `name` as a function that takes one pointer, passes it to `function`, and returns an
 * empty std::unique_ptr. The place for that result comes in x8. Hint 34 is a landing pad.
 */
#define ARCH_RETURNING_EMPTY_POINTER(name, function)                                               \
	__attribute__((used)) static void name##_body(const void *argument)                        \
	{                                                                                          \
		function(argument);                                                                \
	}                                                                                          \
	__attribute__((visibility("hidden"))) void name(void);                                     \
	__asm__(".pushsection .text; .balign 4; .type " #name ", %function;" #name ":"             \
		".cfi_startproc; hint 34; str xzr, [x8]; b " #name "_body; .cfi_endproc;"          \
		".size " #name ", . - " #name "; .popsection");
