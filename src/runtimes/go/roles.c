#include "runtimes/go/roles.h"

#include "base/text.h"

/* Whether a package's path, or a function's name, starts with a top folder of GOROOT/src. */
static bool has_standard_root(const char *path)
{
	static const char *const roots[] = {
		"archive",  "bufio",	"bytes",   "cmp",     "compress", "container", "context",
		"crypto",   "database", "debug",   "embed",   "encoding", "errors",    "expvar",
		"flag",	    "fmt",	"go",	   "hash",    "html",	  "image",     "index",
		"internal", "io",	"iter",	   "log",     "maps",	  "math",      "mime",
		"net",	    "os",	"path",	   "plugin",  "reflect",  "regexp",    "runtime",
		"slices",   "sort",	"strconv", "strings", "sync",	  "syscall",   "testing",
		"text",	    "time",	"unicode", "unique",  "vendor",	  "weak",
	};
	size_t length = strcspn(path, "./");

	for (size_t i = 0; i < COUNT_OF(roots); i++) {
		if (strlen(roots[i]) == length && !strncmp(path, roots[i], length))
			return path[length];
	}
	return false;
}

/* The file is below GOROOT/src, wherever that was; with -trimpath, its path starts there. */
static bool is_standard_file(const char *file)
{
	if (!text_ends_with(file, ".go") && !text_ends_with(file, ".s"))
		return false;
	for (const char *next = file; (next = strstr(next, "/src/")); next++)
		file = next + strlen("/src/");
	/* A module's path starts with a host's name, such as go.uber.org. */
	return has_standard_root(file) && file[strcspn(file, "./")] == '/';
}

void go_refine_role(const struct frame_description *frame, struct frame_role *role)
{
	if (frame->kind != MODULE_NATIVE)
		return;
	if (TEXT_STARTS_WITH_ANY(frame->function, "runtime.", "runtime/", "syscall."))
		role->origin = ORIGIN_RUNTIME;
	else if (is_standard_file(frame->file) && has_standard_root(frame->function))
		role->origin = ORIGIN_STANDARD_LIBRARY;
	/* A thread with no goroutine to run sleeps on a futex of its own. */
	if (TEXT_STARTS_WITH_ANY(frame->function, "runtime.notesleep", "runtime.notetsleep"))
		role->awaits = AWAITS_WORK;
}
