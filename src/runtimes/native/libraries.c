/* Recognizes the dynamic loader, the vDSO and glibc by their file names. */
#include "base/text.h"
#include "model/system_libraries.h"

bool library_is_dynamic_loader(const char *path)
{
	return TEXT_STARTS_WITH_ANY(text_base_name(path), "ld-linux", "ld-musl", "ld-2.");
}

bool library_is_vdso(const char *path)
{
	return text_starts_with(text_base_name(path), "[vdso");
}

const char *library_debug_package(const char *path)
{
	return TEXT_STARTS_WITH_ANY(text_base_name(path), "libc.so", "ld-linux") ? "libc6-dbg"
										 : NULL;
}
