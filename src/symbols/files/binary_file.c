#include "symbols/files/binary_file.h"

#include "base/file.h"

void binary_file_close(struct binary_file *file)
{
	file_close(&file->fd);
	file_close(&file->root);
	remote_file_destroy(TAKE(file->remote));
}

struct binary_file binary_file_take(struct binary_file *file)
{
	struct binary_file taken = *file;

	*file = NO_BINARY_FILE;
	return taken;
}

struct binary_file binary_file_share(struct binary_file *file)
{
	struct binary_file shared = *file;

	shared.fd = file_duplicate(file->fd);
	file->root = OWN_ROOT;
	file->remote = NULL;
	return shared;
}

bool binary_file_holds(struct binary_file *file)
{
	return file->fd >= 0 && (file->is_copy || file_version_holds(&file->version, file->fd));
}
