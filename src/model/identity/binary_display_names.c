#include "model/identity/binary_display_names.h"

#include "base/text.h"
#include "model/language.h"

#define CONTENT_DIGITS 8

/* The first of a profile's binaries that has some display name. */
struct claim {
	uint32_t profile;
	string_id display_name;
	/* The key ends here. */
	string_id content;
	bool is_contested;
};

/* Lengthens the display names that several binaries share by digits of their content hash. */
static void part_by_content(struct function_set *set, int digits)
{
	AUTO_FREE uint32_t *claimed = NEW_ARRAY(uint32_t, set->binaries.count);
	INTERN_TABLE(struct claim) claims = { 0 };

	vector_push(&claims, { .profile = UINT32_MAX });
	for (size_t i = 0; i < set->binaries.count; i++) {
		const struct binary_entry *binary = &set->binaries.items[i];
		struct claim claim = { binary->profile, binary->display_name, binary->content,
				       false };

		if (!binary->content)
			continue;
		claimed[i] = intern_table_add(&claims, &claim, offsetof(struct claim, content));
		claims.items[claimed[i]].is_contested |=
			claims.items[claimed[i]].content != binary->content;
	}
	for (size_t i = 0; i < set->binaries.count; i++) {
		struct binary_entry *binary = &set->binaries.items[i];

		if (!claims.items[claimed[i]].is_contested)
			continue;
		AUTO_FREE char *display_name =
			string_format("%s@%.*s", short_paths_get(&set->binary_paths, binary->path),
				      digits, function_set_text(set, binary->content));

		binary->display_name = strings_intern(&set->strings, display_name);
		binary->has_other_builds = true;
	}
	intern_table_deinit(&claims);
}

static bool is_package_file(const char *name)
{
	for (size_t i = 0; language_at(i); i++) {
		if (language_at(i)->package_file && !strcmp(name, language_at(i)->package_file))
			return true;
	}
	return false;
}

/* A package's own module is never known by its base name alone. */
static const char *script_suffix(const struct function_set *set, const struct binary_entry *script)
{
	const char *path = strings_get(&set->files.paths, script->path);
	const char *package_path = function_set_text(set, script->package_path);
	const char *start = short_paths_get(&set->files, script->path);

	if (path_ends_with(path, package_path) && strlen(package_path) > strlen(start))
		start = path + strlen(path) - strlen(package_path);
	if (start > path && is_package_file(start)) {
		for (start--; start > path && start[-1] != '/';)
			start--;
	}
	return start;
}

/* A file that several profiles have gets the longest of its display names in all of them. */
static void name_scripts(struct function_set *set)
{
	AUTO_FREE const char **longest = NEW_ARRAY(const char *, set->files.paths.texts.count);

	vector_each(binary, &set->binaries) {
		const char *start =
			binary->kind == MODULE_SCRIPT ? script_suffix(set, binary) : NULL;

		if (start && (!longest[binary->path] || start < longest[binary->path]))
			longest[binary->path] = start;
	}
	vector_each(binary, &set->binaries) {
		if (binary->kind == MODULE_SCRIPT)
			binary->display_name = strings_intern(&set->strings, longest[binary->path]);
	}
}

void binary_display_names_assign(struct function_set *set)
{
	vector_each(binary, &set->binaries)
		binary->display_name = strings_intern(
			&set->strings,
			binary->kind == MODULE_NATIVE
				? short_paths_get(&set->binary_paths, binary->path)
				: text_base_name(function_set_text(set, binary->name)));
	part_by_content(set, CONTENT_DIGITS);
	part_by_content(set, INT32_MAX);
	name_scripts(set);
}
