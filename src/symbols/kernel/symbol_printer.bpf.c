/* Has the kernel print the symbol at an address. It is attached to nothing: user space runs it. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "symbols/kernel/symbol_printer_abi.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct printed_symbol);
} answer SEC(".maps");

SEC("raw_tp")
int print_symbol(struct bpf_raw_tracepoint_args *context)
{
	static const char format[] = "%pS";
	__u64 address = context->args[0];
	__u32 key = 0;
	struct printed_symbol *symbol = bpf_map_lookup_elem(&answer, &key);

	return !symbol || bpf_snprintf(symbol->text, sizeof(symbol->text), format, &address,
				       sizeof(address)) < 0;
}
