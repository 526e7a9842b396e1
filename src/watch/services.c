#include "watch/services.h"

#include "base/text.h"
#include "linux/procfs.h"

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
	intern_table_deinit(&services->all);
	map_deinit(&services->by_pid);
	map_deinit(&services->by_command);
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

static uint32_t intern_service(struct services *services, const char *name, const char *container)
{
	struct service service = { strings_intern_printable(&services->texts,
							    *name ? name : "unknown"),
				   strings_intern_printable(&services->texts, container) };

	return intern_table_add(&services->all, &service, sizeof(service));
}

static uint32_t identify(struct services *services, int32_t pid, const char *name,
			 const char *chosen)
{
	AUTO_FREE char *unit = NULL;
	AUTO_FREE char *container = NULL;
	LOCAL_BUFFER(text);

	if (procfs_read(pid, "cgroup", &text))
		cgroup_text_parse(buffer_text(&text), &unit, &container);
	if (chosen || (unit && *unit))
		name = chosen ? chosen : unit;
	else if (procfs_is_kernel_thread(pid))
		name = "kernel";
	else if (procfs_thread_name(pid, &text))
		name = buffer_text(&text);
	return intern_service(services, name, container);
}

uint32_t services_find(struct services *services, int32_t pid, const char *name, const char *chosen)
{
	string_id command = strings_intern_printable(&services->texts, name);
	uintptr_t known = (uintptr_t)(pid < 0 ? map_get(&services->by_command, command)
					      : map_get(&services->by_pid, (uint32_t)pid));

	if (pid < 0)
		return known ? (uint32_t)known - 1
			     : intern_service(services, chosen ? chosen : name, NULL);
	if (!known) {
		known = identify(services, pid, name, chosen) + 1;
		map_put(&services->by_pid, (uint32_t)pid, (void *)known);
	}
	map_put(&services->by_command, command, (void *)known);
	return (uint32_t)known - 1;
}
