#include "model/identity/short_paths.h"

#include "base/text.h"

void short_paths_init(struct short_paths *paths)
{
	*paths = (struct short_paths){ 0 };
	strings_init(&paths->paths);
	strings_init(&paths->components);
	vector_push(&paths->suffixes, { .shorter = UINT32_MAX, .is_shared = true });
	vector_push(&paths->whole_suffixes, 0);
}

void short_paths_deinit(struct short_paths *paths)
{
	strings_deinit(&paths->paths);
	strings_deinit(&paths->components);
	intern_table_deinit(&paths->suffixes);
	vector_deinit(&paths->whole_suffixes);
}

/* By the text alone, since the files may be on another machine. A leading ".." is dropped. */
static void normalize(const char *path, struct buffer *out)
{
	size_t root = *path == '/';

	buffer_append(out, path, root);
	for (const char *next = path; *next; next += strspn(next, "/")) {
		size_t length = strcspn(next, "/");

		if (length == 2 && text_starts_with(next, "..")) {
			while (out->size > root && out->data[--out->size] != '/')
				continue;
		} else if (length > 1 || (length && *next != '.')) {
			if (out->size > root)
				buffer_append_byte(out, '/');
			buffer_append(out, next, length);
		}
		next += length;
	}
}

static uint32_t lengthen(struct short_paths *paths, uint32_t shorter, const char *component,
			 size_t length)
{
	struct path_suffix suffix = {
		shorter, strings_intern_sized(&paths->components, component, length),
		.length =
			(uint32_t)length + (shorter ? paths->suffixes.items[shorter].length + 1 : 0)
	};

	return intern_table_add(&paths->suffixes, &suffix, offsetof(struct path_suffix, length));
}

static uint32_t intern_suffixes(struct short_paths *paths, const char *path, size_t length)
{
	uint32_t id = 0;

	for (const char *slash; (slash = memrchr(path, '/', length));
	     length = (size_t)(slash - path))
		id = lengthen(paths, id, slash + 1, length - (size_t)(slash + 1 - path));
	return lengthen(paths, id, path, length);
}

path_id short_paths_add_alone(struct short_paths *paths, const char *path)
{
	LOCAL_BUFFER(normal);

	normalize(path, &normal);
	path_id id = strings_intern(&paths->paths, buffer_text(&normal));

	if (id == paths->whole_suffixes.count)
		vector_push(&paths->whole_suffixes,
			    intern_suffixes(paths, normal.data, normal.size));
	return id;
}

void short_paths_add_rival(struct short_paths *paths, path_id id, uint32_t profile)
{
	for (uint32_t node = paths->whole_suffixes.items[id]; node;) {
		struct path_suffix *suffix = &paths->suffixes.items[node];

		suffix->is_shared |= suffix->last_path && suffix->last_path != id &&
				     suffix->last_profile == profile;
		suffix->last_path = id;
		suffix->last_profile = profile;
		node = suffix->shorter;
	}
}

path_id short_paths_add(struct short_paths *paths, const char *path, uint32_t profile)
{
	path_id id = short_paths_add_alone(paths, path);

	short_paths_add_rival(paths, id, profile);
	return id;
}

const char *short_paths_get(const struct short_paths *paths, path_id id)
{
	const struct path_suffix *suffixes = paths->suffixes.items;
	const struct path_suffix *whole = &suffixes[paths->whole_suffixes.items[id]];
	const struct path_suffix *suffix = whole;

	while (id && !suffixes[suffix->shorter].is_shared)
		suffix = &suffixes[suffix->shorter];
	return strings_get(&paths->paths, id) + whole->length - suffix->length;
}

bool path_ends_with(const char *path, const char *suffix)
{
	if (!*suffix || !text_ends_with(path, suffix))
		return false;
	size_t start = strlen(path) - strlen(suffix);

	return !start || path[start - 1] == '/';
}
