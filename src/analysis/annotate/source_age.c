/*
 * A file is suspect if it was modified after its binary, or after the recording ended. Two things
 * clear it: DWARF 5 has its MD5, as clang writes it; or it came from a system package, whose times
 * say when that was packed and nothing about the binaries that others have built with it.
 */
#include "analysis/annotate/source_age.h"

#include <sys/stat.h>

#include "analysis/annotate/source_files.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/module_symbolizer.h"

/* Nix, Bazel and image builders give every file a time before this: 2 January 2000. */
#define FIRST_REAL_TIME (946771200 * SECOND)

/* libiberty has this, but installs no header for it. */
void *md5_buffer(const char *buffer, size_t size, void *digest);

/* Archives, and a recording's date, keep only whole seconds. A `time` of 0 is unknown. */
static bool is_after(uint64_t modified, uint64_t time)
{
	return time >= FIRST_REAL_TIME && modified > time + (time % SECOND ? 0 : SECOND);
}

static bool is_after_recording(uint64_t modified, const struct profile *profile)
{
	const char *date = profile_metadata(profile, METADATA_DATE);
	uint64_t length = profile->end_time - MIN(profile->start_time, profile->end_time);
	struct tm parts = { 0 };

	if (is_after(modified, profile->written_at))
		return true;
	/* A recording that goes on has no end yet. */
	if (!length || !date || !strptime(date, "%F %T %z", &parts))
		return false;
	long zone = parts.tm_gmtoff;

	return is_after(modified - MIN(modified, length),
			(uint64_t)(timegm(&parts) - zone) * SECOND);
}

static bool is_packaged(const char *path, uint64_t modified)
{
	return text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/local/") &&
	       modified % SECOND == 0;
}

static bool has_recorded_checksum(struct source_use use, int fd)
{
	uint32_t digest[MD5_SIZE / sizeof(uint32_t)];
	LOCAL_BUFFER(text);

	if (!use.symbolizer || !file_read_rest(fd, LARGEST_SOURCE_FILE, &text))
		return false;
	md5_buffer(buffer_text(&text), text.size, digest);
	return symbolizer_was_built_from(use.symbolizer, use.address, (const uint8_t *)digest);
}

char *source_age_warning(struct source_use use)
{
	AUTO_CLOSE int fd = source_file_open(use.root, use.path);
	const struct elf_file *binary = use.symbolizer ? symbolizer_file(use.symbolizer) : NULL;
	struct buffer sentence = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || status.st_mtim.tv_sec < 0)
		return NULL;
	uint64_t modified = nanoseconds_of(status.st_mtim);
	bool follows_binary =
		binary && is_after(modified, binary->modified) && !is_packaged(use.path, modified);

	if ((!follows_binary && !is_after_recording(modified, use.profile)) ||
	    has_recorded_checksum(use, fd))
		return NULL;
	text_append_printable(&sentence, use.path);
	buffer_format(&sentence,
		      " is newer than the %s, so its lines may not be the ones that ran; restore "
		      "it, or %srecord again",
		      follows_binary ? "binary" : "recording", follows_binary ? "build and " : "");
	return buffer_text(&sentence);
}

struct module_source {
	module_id module;
	string_id path;
	/* The key ends here. */
	uint64_t address;
};

static int compare_modules(const void *left, const void *right)
{
	return COMPARE(((const struct module_source *)left)->module,
		       ((const struct module_source *)right)->module);
}

typedef INTERN_TABLE(struct module_source) module_sources;

static void list_sources(const struct profile *profile, module_sources *sources)
{
	vector_each(location, &profile->locations) {
		for (uint32_t i = 0; i < location->frame_count; i++) {
			struct module_source source = {
				location->module,
				profile->source_frames.items[location->first_frame + i].file,
				location->address
			};

			intern_table_add(sources, &source, offsetof(struct module_source, address));
		}
	}
	vector_sort(sources, compare_modules);
}

static bool is_listed(const source_warnings *warnings, const char *path)
{
	vector_each(warning, warnings) {
		if (!strcmp(warning->path, path))
			return true;
	}
	return false;
}

void source_warnings_collect(source_warnings *warnings, const struct profile *profile,
			     struct debug_search search)
{
	struct source_use use = { profile, .root = search.root };
	module_sources sources = { 0 };
	CLEANUP(module_symbolizer_deinit) struct module_symbolizer module = NO_MODULE_SYMBOLIZER;
	module_id opened = 0;

	search.may_download = false;
	list_sources(profile, &sources);
	vector_each(source, &sources) {
		use.path = profile_text(profile, source->path);
		use.address = source->address;
		AUTO_CLOSE int fd = is_named_as_source(use.path) && !is_listed(warnings, use.path)
					    ? source_file_open(use.root, use.path)
					    : -1;

		if (fd < 0)
			continue;
		if (opened != source->module) {
			opened = source->module;
			module_symbolizer_deinit(&module);
			if (profile->modules.items[opened].addressing == ADDRESS_LINKED)
				module_symbolizer_init(
					&module, profile, opened,
					(struct module_search){ search, .needs_code = true });
			use.symbolizer = module.symbolizer;
		}
		char *text = source_age_warning(use);

		if (text)
			vector_push(warnings, { string_copy(use.path), text });
	}
	intern_table_deinit(&sources);
}

void source_warnings_deinit(source_warnings *warnings)
{
	vector_each(warning, warnings) {
		free(warning->path);
		free(warning->text);
	}
	vector_deinit(warnings);
}
