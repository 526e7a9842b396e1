#include "live/watch/services.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/procfs.h"

#define CONTAINER_ID_LENGTH 64
#define SHORT_ID_LENGTH 12
#define UNIT_ENDING ".service"

void services_init(struct services *services)
{
	*services = (struct services){ 0 };
	strings_init(&services->texts);
}

void services_deinit(struct services *services)
{
	strings_deinit(&services->texts);
	table_deinit(&services->all);
	map_deinit(&services->by_pid);
}

/* Docker, containerd, CRI-O and Podman all put the container's id into a part of the path. */
static const char *find_container_id(const char *part)
{
	for (size_t length; *part; part += MAX(length, 1)) {
		length = strspn(part, "0123456789abcdef");
		if (length == CONTAINER_ID_LENGTH)
			return part;
	}
	return NULL;
}

void cgroup_text_parse(const char *text, char **unit, char **container)
{
	AUTO_FREE char *copy = string_copy(text);

	*unit = *container = NULL;
	for (char *rest = copy, *part; (part = strsep(&rest, "/\n"));) {
		const char *id = find_container_id(part);

		if (id) {
			free(*container);
			*container = string_format("%.*s", SHORT_ID_LENGTH, id);
		}
		/* A container's runtime, or a user's session manager, is not the service. */
		if (id || text_ends_with(part, ".scope"))
			free(TAKE(*unit));
		if (text_ends_with(part, UNIT_ENDING) && !id) {
			free(*unit);
			*unit = string_format(
				"%.*s",
				(int)MIN(strlen(part) - strlen(UNIT_ENDING), strcspn(part, "@")),
				part);
		}
	}
}

static string_id intern(struct services *services, const char *text)
{
	LOCAL_BUFFER(printable);

	text_append_printable(&printable, text ? text : "");
	return strings_intern(&services->texts, buffer_text(&printable));
}

static bool is_kernel_thread(const char *stat)
{
	const unsigned long kernel_thread_flag = 0x00200000;
	const char *field = strrchr(stat, ')');

	/* The flags are the seventh field after the name. */
	for (int i = 0; field && i < 7; i++)
		field = strchr(field + 1, ' ');
	return field && strtoul(field, NULL, 10) & kernel_thread_flag;
}

static const char *read_of_process(int32_t pid, const char *name, struct buffer *text)
{
	AUTO_FREE char *path = string_format("/proc/%d/%s", pid, name);

	return file_read_trusted(AT_FDCWD, path, text) ? buffer_text(text) : "";
}

uint32_t services_find(struct services *services, int32_t pid, const char *name, const char *chosen)
{
	uintptr_t known = (uintptr_t)map_get(&services->by_pid, (uint32_t)pid);
	AUTO_FREE char *unit = NULL;
	AUTO_FREE char *container = NULL;
	LOCAL_BUFFER(text);

	if (known)
		return (uint32_t)known - 1;
	cgroup_text_parse(read_of_process(pid, "cgroup", &text), &unit, &container);
	if (chosen || (unit && *unit))
		name = chosen ? chosen : unit;
	else if (is_kernel_thread(read_of_process(pid, "stat", &text)))
		name = "kernel";
	else if (procfs_thread_name(pid, &text))
		name = buffer_text(&text);
	struct service service = { intern(services, *name ? name : "unknown"),
				   intern(services, container) };
	uint32_t place = table_intern(&services->all, &service, sizeof(service));

	map_put(&services->by_pid, (uint32_t)pid, (void *)(uintptr_t)(place + 1));
	return place;
}
