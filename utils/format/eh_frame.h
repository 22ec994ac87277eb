/*
 * Reads what a binary's .eh_frame says of the stack at one address. The runtime reads loaded
 * binaries with this, and xtrace-helper files, which may be broken. Any thread may call it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Rules for registers with higher DWARF numbers are ignored. */
#define EH_REGISTERS 32

/* How a function's record, an FDE, begins in all but huge binaries. Check `start` before use. */
struct eh_description {
	uint32_t length;
	uint32_t link; /* the distance from here back to the CIE, which many FDEs share */
	int32_t start; /* the distance from here to the function */
	uint32_t size;
};

/* A CIE or an FDE, and how many bytes may be read from there on. */
struct eh_record {
	const uint8_t *bytes;
	size_t available;
};

/* The CFA is the stack pointer that the caller had before its call. */
struct eh_rules {
	bool is_signal;
	bool is_signed;	    /* the return address has a signature, made from the CFA */
	bool has_b_key;	    /* that is by aarch64's second key */
	bool has_plain_cfa; /* it is a register plus an offset, and not an expression */
	uint32_t saved;	    /* a bit for each register */
	uint64_t cfa_register;
	uint64_t cfa_offset;
	uint64_t return_register;

	/* From the CFA to each saved register. 0 if it is not saved, or saved in a rare way. */
	int32_t distances[EH_REGISTERS];
};

static inline bool eh_is_saved(const struct eh_rules *rules, uint64_t number)
{
	return number < EH_REGISTERS && (rules->saved >> number & 1);
}

/* False if `offset` is past the function's end, or the records cannot be understood. */
bool eh_find_rules(struct eh_rules *rules, struct eh_record common, struct eh_record description,
		   uint64_t offset);
