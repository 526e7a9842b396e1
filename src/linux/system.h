/* Reads sysctls, the lists of CPUs and this user's capabilities. Sonde changes none of them. */
#pragma once

#include "base/vector.h"

/* From a file in /proc or /sys. */
long system_number_in(const char *path, long fallback);
/* The value of kernel.NAME, or `fallback` if this kernel has none. */
long system_setting(const char *name, long fallback);
bool system_has_capability(int capability);
/* Whether this user is exempt from perf_event_paranoid. */
bool system_is_perf_privileged(void);
bool system_is_in_first_pid_namespace(void);
/* 0 if that is unknown. */
uint32_t system_cpu_package(uint32_t cpu);
/* Adds the CPUs of a file in /sys that reads like "0-3,8". */
bool system_read_cpus(const char *path, id_vector *cpus);
void system_online_cpus(id_vector *cpus);
/* Includes the CPUs that are offline. */
void system_present_cpus(id_vector *cpus);
/* Includes the CPUs that could yet be plugged in, which in a virtual machine may be hundreds. */
void system_possible_cpus(id_vector *cpus);
/* "" if unknown. The caller frees it. */
char *system_cpu_model(void);
/* The text after "KEY:" on one of the lines of `text`, or NULL. It runs to the end of the line. */
const char *system_field(const char *text, const char *key);
