/* A binary's data as the loader will leave it, and the pointers in it. */
#pragma once

#include "utils/patch/image.h"

struct data_block {
	uint64_t start;
	size_t count;
	uint64_t *words;
	bool is_writable;
};

struct data_pointer {
	uint64_t target;
	uint64_t place;
};

struct data {
	const struct image *image;
	ARRAY(struct data_block) blocks;
	ARRAY(struct image_piece) code;	     /* the sections that hold it */
	ARRAY(struct data_pointer) pointers; /* to functions and to blocks, by target */
};

/* What a pointer to another binary reads as. */
#define DATA_FOREIGN UINT64_MAX

void data_read(struct data *data, const struct image *image);
void data_free(struct data *data);

/* 0 outside the blocks. */
uint64_t data_word(const struct data *data, uint64_t place);

/* The first of the `*count` pointers to an address. */
const struct data_pointer *data_pointers_to(const struct data *data, uint64_t target,
					    size_t *count);

/* The string that the word at `place` points at, if it is a Python name, dotted or not. */
const char *data_name(const struct data *data, uint64_t place);

/* Whether a section of code has the address. A segment of code may have constants too. */
bool data_is_code(const struct data *data, uint64_t address);
