/* The system calls of 64-bit programs. */
#pragma once

#include "base/common.h"

#define SYSTEM_CALL_LIMIT 512
#define SYSTEM_CALL_ARGUMENT_COUNT 6
#define HIGHEST_ERRNO 4095
/* As uname() names the machine whose tables these are. */
#define SYSTEM_CALL_MACHINE "x86_64"
/* Of the kernel's function for each. */
#define SYSTEM_CALL_PREFIX "__x64_sys_"

/* NULL if the number is not in use. */
const char *system_call_name(uint32_t number);
/* In a struct kernel_registers. */
size_t system_call_argument_offset(unsigned index);
