#include "base/dynamic_library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/file.h"

bool program_is_static(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);

	for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
		if (segments[i].p_type == PT_INTERP)
			return false;
	}
	return true;
}

static struct span segment_bytes(const struct dl_phdr_info *library, const ElfW(Phdr) * segment)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return (struct span){ (const uint8_t *)(library->dlpi_addr + segment->p_vaddr),
			      segment->p_filesz };
}

/* With text relocations, the dynamic loader has written to segments that are read-only now. */
static bool has_text_relocations(const struct dl_phdr_info *library)
{
	for (size_t i = 0; i < library->dlpi_phnum; i++) {
		if (library->dlpi_phdr[i].p_type != PT_DYNAMIC)
			continue;
		const ElfW(Dyn) *entry =
			(const ElfW(Dyn) *)segment_bytes(library, &library->dlpi_phdr[i]).data;

		for (; entry->d_tag != DT_NULL; entry++) {
			if (entry->d_tag == DT_TEXTREL ||
			    (entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_TEXTREL))
				return true;
		}
	}
	return false;
}

/* The program itself, which has no name here, is left alone. So is code: it may hold breakpoints.
 */
static int release_read_only_data(struct dl_phdr_info *library, size_t size, void *context)
{
	(void)size;
	(void)context;
	if (!*library->dlpi_name || has_text_relocations(library))
		return 0;
	for (size_t i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && segment->p_flags == PF_R)
			file_release_pages(segment_bytes(library, segment));
	}
	return 0;
}

void dynamic_library_release_pages(void)
{
	dl_iterate_phdr(release_read_only_data, NULL);
}

struct error *dynamic_library_load(const char *feature, const char *file, const char *package,
				   const struct dynamic_library_function *functions, size_t count)
{
	/* dlopen() would bring in the system's libc, beside the statically linked one. */
	if (program_is_static())
		return error_create("the portable build leaves out %s; use Sonde's package, or "
				    "`make install`",
				    feature);
	void *handle = dlopen(file, RTLD_NOW);

	for (size_t i = 0; i < count; i++) {
		void *address = handle ? dlsym(handle, functions[i].name) : NULL;

		if (!address)
			return error_create("cannot load %s: %s; install %s", file, dlerror(),
					    package);
		memcpy(functions[i].pointer, &address, sizeof(address));
	}
	dynamic_library_release_pages();
	return NULL;
}
