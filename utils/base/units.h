/* Times and sizes as people write and read them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Such as "250us" or "1.5s", to nanoseconds. Only 0 may lack a unit. */
bool units_parse_time(const char *text, size_t length, uint64_t *nanoseconds);

#define UNITS_TIME_WIDTH 11

/* Writes exactly UNITS_TIME_WIDTH characters, such as "  18.930 us", and no terminator. */
void units_format_time(char *text, uint64_t nanoseconds);

#define UNITS_ROUGH "~"

/* Puts that mark before such a time, in the same width. */
void units_mark_rough(char *text);

struct units_text {
	char text[24];
};

/* Terminated, and without padding. */
struct units_text units_time(uint64_t nanoseconds);
struct units_text units_size(uint64_t bytes);

/* As units_size(), but a size under 1 kB is in bytes. */
struct units_text units_bytes(uint64_t bytes);

/* Such as "4096", "1.5M", "20MB" or "64KiB". */
bool units_parse_size(const char *text, uint64_t *bytes);
