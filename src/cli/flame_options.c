/* Parses flamegraph.pl's options, and opens and writes a flame graph's file. */
#include "cli/flame_options.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/message.h"
#include "base/parse.h"
#include "base/text.h"

#define DEFAULT_PICTURE "flame.svg"
#define NARROWEST_PICTURE 100
#define WIDEST_PICTURE 1000000
#define LOWEST_ROW 2
#define HIGHEST_ROW 200

enum {
	OPTION_TITLE = LONG_ONLY,
	OPTION_SUBTITLE,
	OPTION_COUNT_NAME,
	OPTION_COLORS,
	OPTION_WIDTH,
	OPTION_HEIGHT,
	OPTION_LEAST_WIDTH,
	OPTION_REVERSE,
	OPTION_ICICLE,
	OPTION_HASH,
};

static const struct option_spec specs[] = {
	{ 'o', "output", "FILE",
	  "an .svg or .html file; else a redirected stdout, or " DEFAULT_PICTURE, NULL },
	{ OPTION_TITLE, "title", "TEXT", "the heading", NULL },
	{ OPTION_SUBTITLE, "subtitle", "TEXT", "the line under it", NULL },
	{ OPTION_COUNT_NAME, "countname", "TEXT", "what the counts are, such as us or bytes",
	  NULL },
	{ OPTION_COLORS, "colors", "PALETTE", PALETTE_NAMES, NULL },
	{ OPTION_COLORS, "color", "PALETTE", NULL, NULL },
	{ OPTION_WIDTH, "width", "PIXELS", "a fixed width; it fills the window by default", NULL },
	{ OPTION_HEIGHT, "height", "PIXELS", "of each frame", NULL },
	{ OPTION_LEAST_WIDTH, "minwidth", "N[%]", "leave out frames under N pixels, or N percent",
	  NULL },
	{ OPTION_REVERSE, "reverse", NULL, "invert the stacks: merge from the innermost frame",
	  NULL },
	{ OPTION_ICICLE, "icicle", NULL, "put the root at the top", NULL },
	{ OPTION_ICICLE, "inverted", NULL, "the same as --icicle, as in flamegraph.pl", NULL },
	/* Colours always follow from the names. */
	{ OPTION_HASH, "hash", NULL, NULL, NULL },
	{ 0 },
};

static struct error *set_least_width(struct flame_style *style, const char *value)
{
	bool is_percent = text_ends_with(value, "%");
	AUTO_FREE char *number = string_format("%.*s", (int)strlen(value) - is_percent, value);

	return parse_decimal(number, is_percent ? &style->least_percent : &style->least_width)
		       ? NULL
		       : option_wrong("--minwidth", value,
				      "pixels or a percentage, such as 2 or 0.5%");
}

static bool parse_within(const char *text, uint64_t lowest, uint64_t highest, uint64_t *value)
{
	return parse_unsigned(text, value) && *value >= lowest && *value <= highest;
}

static struct error *apply(void *context, int id, const char *value)
{
	struct flame_options *flame = context;
	struct flame_style *style = &flame->style;

	switch (id) {
	case OPTION_COLORS:
		style->palette = palette_find(value);
		return style->palette ? NULL
				      : option_wrong("--colors", value, "one of " PALETTE_NAMES);
	case OPTION_WIDTH:
		return parse_within(value, NARROWEST_PICTURE, WIDEST_PICTURE, &style->width)
			       ? NULL
			       : option_wrong("--width", value, "pixels, from 100 up");
	case OPTION_HEIGHT:
		return parse_within(value, LOWEST_ROW, HIGHEST_ROW, &style->row_height)
			       ? NULL
			       : option_wrong("--height", value, "pixels, from 2 to 200");
	case OPTION_LEAST_WIDTH:
		return set_least_width(style, value);
	default:
		flame->path = id == 'o' ? value : flame->path;
		style->title = id == OPTION_TITLE ? value : style->title;
		style->subtitle = id == OPTION_SUBTITLE ? value : style->subtitle;
		style->unit = id == OPTION_COUNT_NAME ? value : style->unit;
		style->is_reversed |= id == OPTION_REVERSE;
		style->is_icicle |= id == OPTION_ICICLE;
		return NULL;
	}
}

struct option_group flame_options(struct flame_options *flame)
{
	return (struct option_group){ "Picture", specs, apply, flame };
}

static bool stdout_is_redirected(void)
{
	struct stat status;

	return !fstat(STDOUT_FILENO, &status) && !isatty(STDOUT_FILENO);
}

/* A slip of the hand must not put a flame graph over a recording or a source file. */
static bool may_hold_picture(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FOLLOW_LINKS);
	char first = '<';

	if (flame_is_picture(path) || text_starts_with(path, "/dev/") || !strcmp(path, "-"))
		return true;
	(void)!read(fd, &first, 1);
	return first == '<' && !strchr(text_base_name(path), '.');
}

struct error *flame_options_open_output(struct flame_options *flame, bool may_use_stdout,
					struct output *output)
{
	if (!flame->path)
		flame->path = may_use_stdout && stdout_is_redirected() ? "-" : DEFAULT_PICTURE;
	if (!may_hold_picture(flame->path))
		return error_usage(
			"%s is no name for a flame graph; give one that ends in .svg or .html",
			flame->path);
	return output_init(output, flame->path, OUTPUT_SHARED);
}

struct error *flame_options_write(const struct flame_options *flame, const struct call_tree *tree,
				  bool is_quiet, struct output *output)
{
	flame_write(tree, flame->style, output);
	TRY(output_flush(output));
	TRY(output_publish(output, REPLACE_EARLIER));
	if (!is_quiet && strcmp(flame->path, "-") != 0)
		message("wrote %s; open it in a browser", flame->path);
	return NULL;
}
