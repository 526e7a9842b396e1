#include "arch/system_calls.h"

#include "arch/kernel_layout.h"

static const char *const from_headers[SYSTEM_CALL_LIMIT] = {
#include "system_call_names.h"
};

/* Those that the build's headers may be too old for. */
static const char *const newer[SYSTEM_CALL_LIMIT] = {
	[451] = "cachestat", "fchmodat2",	  "map_shadow_stack", "futex_wake",
	"futex_wait",	     "futex_requeue",	  "statmount",	      "listmount",
	"lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
	"setxattrat",	     "getxattrat",	  "listxattrat",      "removexattrat",
	"open_tree_attr",    "file_getattr",	  "file_setattr",
};

const char *system_call_name(uint32_t number)
{
	if (number >= SYSTEM_CALL_LIMIT)
		return NULL;
	return from_headers[number] ? from_headers[number] : newer[number];
}

size_t system_call_argument_offset(unsigned index)
{
	static const size_t offsets[SYSTEM_CALL_ARGUMENT_COUNT] = {
		offsetof(struct kernel_registers, di), offsetof(struct kernel_registers, si),
		offsetof(struct kernel_registers, dx), offsetof(struct kernel_registers, r10),
		offsetof(struct kernel_registers, r8), offsetof(struct kernel_registers, r9),
	};

	return offsets[index];
}
