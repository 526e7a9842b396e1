/* Loads the BPF programs that are built into Sonde. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* libbpf's own log is shown only if SONDE_BPF_LOG is set. */
MUST_CHECK struct error *bpf_loader_open(struct span image, struct bpf_object **object);
/* The error's message is a reason that can follow "because", with the fix. */
MUST_CHECK struct error *bpf_loader_load(struct bpf_object *object);
MUST_CHECK struct error *bpf_loader_explain(int number);
bool bpf_loader_has_tracepoint(const char *name);
