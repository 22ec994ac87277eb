/* Runs a seccomp filter, which is a program in classic BPF, as the kernel would. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>

/* Returns the filter's verdict. A program that the kernel would reject gives 0, which kills. */
uint32_t bpf_run(const struct sock_filter *code, size_t length, const struct seccomp_data *call);
