/* The helpers that runtimes call: warnings for the profile, and access to BPF maps. */
#include "unwind/runtime.h"

#include <errno.h>
#include <unistd.h>

#include "linux/system.h"

/* Warnings last as long as the capture, which may meet new files for ever. */
#define UNKNOWN_FILES_LISTED 20

char *runtime_explain_refusal(int number)
{
	long scope = system_setting("yama/ptrace_scope", 0);

	if (number == ENOSYS)
		return string_copy(
			"process_vm_readv is not available here; in a container, allow it");
	if (scope < 3 && geteuid() == 0)
		return string_copy("even root may not read the process's memory here; add "
				   "CAP_SYS_PTRACE, or allow it in the security policy");
	if (scope >= 1 && scope < 3)
		return string_format(
			"this user may not read the process's memory while "
			"kernel.yama.ptrace_scope is %ld; run with sudo, %sor set it to 0",
			scope, scope == 1 ? "let Sonde start the program, " : "");
	return string_copy(scope ? "kernel.yama.ptrace_scope is 3, which forbids reading a "
				   "process's memory until the next boot"
				 : "this user may not read the process's memory; run with sudo, or "
				   "add CAP_SYS_PTRACE");
}

void runtime_warn_refusal(struct profile *profile, const char *language, int number)
{
	AUTO_FREE char *why = runtime_explain_refusal(number);

	profile_add_metadata_once(profile, METADATA_RUNTIME, "%s frames are missing, because %s",
				  language, why);
}

void runtime_warn_unknown(struct runtime_services *services, const char *path, const char *version,
			  const char *known)
{
	struct profile *profile = services->profile;
	size_t entry_count = profile->metadata.count;

	if (services->unknown_count < UNKNOWN_FILES_LISTED)
		profile_add_metadata_once(
			profile, METADATA_RUNTIME,
			"%s is %s, so only its native frames are shown; Sonde knows %s", path,
			version, known);
	else
		profile_add_metadata_once(
			profile, METADATA_RUNTIME,
			"only the first %d runtimes of unknown versions are listed",
			UNKNOWN_FILES_LISTED);
	services->unknown_count += profile->metadata.count - entry_count;
}

int runtime_find_map(const struct runtime *runtime, const char *name)
{
	const struct runtime_maps *maps = &runtime->services->maps;

	return maps->find ? maps->find(maps->context, name) : -1;
}
