/* The entry point: sets the process up, runs a subcommand, and turns its error into a status. */
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <nss.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/dynamic_library.h"
#include "base/message.h"
#include "base/text.h"
#include "cli/commands.h"

#define STATUS_FAILURE 1
#define STATUS_USAGE 2
#define LARGE_BLOCK_SIZE (512 * KIB)

/* If one of these is closed, the next file opened would take its number and receive messages. */
static void occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			(void)!open("/dev/null", O_RDONLY | O_CLOEXEC);
	}
}

/* The static program cannot load NSS modules, which are built for the machine's own C library. */
static void look_names_up_in_files_alone(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("hosts", "files");
}

/*
 * Left to itself, malloc raises its threshold for mmap() to the size of any large block that is
 * freed, such as libbpf's copy of the kernel's BTF. Growing tables then leave holes in the heap.
 */
static void map_large_blocks(void)
{
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_SIZE);
	mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BLOCK_SIZE);
}

int main(int argc, char **argv)
{
	int status = 0;

	occupy_standard_descriptors();
	map_large_blocks();
	dynamic_library_release_pages();
	if (program_is_static())
		look_names_up_in_files_alone();
	/* For the widths of characters alone. Output is UTF-8 in every locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	bool is_dtrace = argc && TEXT_IS_ANY(text_base_name(argv[0]), "dtrace", "sonde-dtrace");
	bool is_link = is_dtrace || (argc && !strcmp(text_base_name(argv[0]), "lttng"));

	if (is_link) {
		argv[0] = is_dtrace ? "dtrace" : "trace";
	} else if (argc < 2) {
		commands_print_usage(stderr);
		return STATUS_USAGE;
	}
	struct error *error = commands_dispatch(argv + !is_link, &status);

	if (error && error->number != EPIPE) {
		if (!error->was_shown)
			message("%s", error->message);
		if (error->is_usage)
			status = STATUS_USAGE;
		else if (!status)
			status = STATUS_FAILURE;
	}
	error_destroy(error);
	return status;
}
