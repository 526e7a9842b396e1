/*
 * Attaches the programs of one BPF object, those on tracepoints and an iterator, and holds the
 * links.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "linux/bpf_loader.h"

/* All zeroes has none. */
struct bpf_links {
	VECTOR(struct bpf_link *) tracepoints;
	struct bpf_link *iterator;
};

/* Attaches from the last program to the first. The error's message can follow "because". */
MUST_CHECK struct error *bpf_links_attach(struct bpf_links *links, struct bpf_object *object);
void bpf_links_deinit(struct bpf_links *links);

/* Runs the iterator to its end, and appends what it writes. */
bool bpf_links_iterate(const struct bpf_links *links, struct buffer *output);
