#include "trace/trace_folder.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/memory.h"
#include "base/trust.h"

static struct error *cannot_make(const char *path)
{
	return error_advise(trust_error(errno, "make the folder", path),
			    "choose another place with -o");
}

struct error *trace_folder_prepare(const char *output)
{
	AUTO_CLOSE int folder = folder_make(output);

	if (folder < 0 || faccessat(folder, ".", W_OK, AT_EACCESS))
		return cannot_make(output);
	if (!faccessat(folder, "ust", F_OK, 0) || !faccessat(folder, "kernel", F_OK, 0) ||
	    !faccessat(folder, "metadata", F_OK, 0))
		return error_create(
			"%s holds a trace already; remove it, or choose another folder with -o",
			output);
	return NULL;
}

struct error *trace_folder_create(const char *output, bool is_kernel, int *folder, char **path)
{
	AUTO_FREE char *parent =
		is_kernel ? string_copy(output) : string_format("%s/ust/uid/%u", output, geteuid());
	AUTO_CLOSE int above = folder_make(parent);
	const char *usual = is_kernel ? "kernel" : "64-bit";

	for (unsigned number = 1; above >= 0; number++) {
		AUTO_FREE char *name =
			number == 1 ? string_copy(usual) : string_format("%s-%u", usual, number);

		*folder = folder_make_new(above, name);
		if (*folder >= 0) {
			*path = string_format("%s/%s", parent, name);
			return NULL;
		}
		if (errno != EEXIST)
			break;
	}
	return cannot_make(parent);
}
