/*
 * The file holds the graph twice: as plain shapes, for viewers that run no script, and as data,
 * from which src/views/flame/flame.js redraws it. Zooming then shows frames too narrow to have been
 * drawn. Names appear only as escaped text, never inside the script.
 *
 * In a comparison, a frame is as wide as the mean of its two shares. So what has vanished and what
 * is new both stay in their places.
 */
#include "views/flame/flame.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/embedded.h"
#include "base/json.h"
#include "base/text.h"

/* In pixels. */
#define USUAL_ROW_HEIGHT 17
#define HEADER_HEIGHT 56
#define NOTE_HEIGHT 16
#define NOTE_MARGIN 10
/* A generous mean, in the header's font. */
#define NOTE_CHARACTER_WIDTH 6.8
#define CHARACTER_WIDTH 7.25
#define USUAL_WIDTH 1200
#define NARROWEST_FRAME 0.1
#define LABEL_PADDING 6
#define SHORTEST_LABEL 3
#define LEGEND_COUNT 3
#define LEGEND_SPACING 84
#define ELLIPSIS "\xe2\x80\xa6"
/* Browsers slow down beyond this, so the rarest frames are left out of the data. */
#define NODE_LIMIT 500000

struct look {
	string_id name;
	string_id function;
	uint32_t colour;
	string_id amount; /* in a comparison; else the script words it */
};

struct drawing {
	const struct call_tree *tree;
	struct flame_style style;
	uint64_t width;
	uint64_t total;
	uint64_t largest_change;
	uint32_t rows;
	uint64_t header_height;
	struct buffer notes; /* as markup */
	struct output *output;
	struct buffer *out;
};

static bool has_ending(const char *path, const char *ending)
{
	return strrchr(path, '.') && !strcasecmp(strrchr(path, '.'), ending);
}

bool flame_is_page(const char *path)
{
	return has_ending(path, ".html");
}

bool flame_is_picture(const char *path)
{
	return has_ending(path, ".svg") || flame_is_page(path);
}

static double share_of(const struct drawing *drawing, uint64_t weight)
{
	return percent(weight, drawing->total);
}

static double pixels_of(const struct drawing *drawing, uint64_t weight)
{
	return share_of(drawing, weight) / 100 * (double)drawing->width;
}

static bool is_wanted(const struct drawing *drawing, const struct call_node *node)
{
	return pixels_of(drawing, node->total) >= drawing->style.least_width &&
	       share_of(drawing, node->total) >= drawing->style.least_percent;
}

static bool is_drawn(const struct drawing *drawing, const struct call_node *node)
{
	return is_wanted(drawing, node) && pixels_of(drawing, node->total) >= NARROWEST_FRAME;
}

static int64_t change_of(const struct call_node *node)
{
	return (int64_t)(node->total - 2 * node->before);
}

static uint32_t colour_of(const struct drawing *drawing, const struct call_node *node)
{
	if (drawing->style.is_wall_clock)
		return palette_wall_colour(node->kind, call_node_name(drawing->tree, node),
					   percent(node->waiting, node->total) / 100);
	if (!drawing->style.is_comparison)
		return palette_colour(drawing->style.palette, node->kind,
				      call_node_name(drawing->tree, node));
	if (node->before == node->total)
		return VANISHED_COLOUR;
	return palette_change_colour((double)change_of(node) /
				     (double)MAX(drawing->largest_change, 1));
}

/* What follows the name in a tooltip. */
static void append_amount(const struct drawing *drawing, const struct call_node *node,
			  struct buffer *text)
{
	double before = percent(node->before, COMPARED_WEIGHT);
	double after = percent(node->total - node->before, COMPARED_WEIGHT);

	if (drawing->style.is_comparison) {
		const char *fate = node->before == node->total ? ", vanished" : "";

		buffer_format(text, " (%.2f%% before, %.2f%% after, %+.2f%s)", before, after,
			      after - before, node->before ? fate : ", new");
		return;
	}
	buffer_append_text(text, " (");
	text_append_count(text, node->total, drawing->style.decimals);
	buffer_append_byte(text, ' ');
	text_append_printable(text, drawing->style.unit);
	buffer_format(text, ", %.2f%%)", share_of(drawing, node->total));
}

static void append_text(struct buffer *out, const char *raw)
{
	LOCAL_BUFFER(printable);

	text_append_printable(&printable, raw);
	text_append_xml(out, buffer_text(&printable));
}

static void append_label(struct buffer *out, const char *name, double pixels)
{
	double room = (pixels - LABEL_PADDING) / CHARACTER_WIDTH;

	if (room < SHORTEST_LABEL)
		return;
	bool fits = text_width(name) <= (size_t)room;
	AUTO_FREE char *label =
		fits ? string_copy(name)
		     : string_format("%.*s" ELLIPSIS,
				     (int)text_prefix_length(name, (size_t)room - 1), name);

	text_append_xml(out, label);
}

static void draw_frame(const struct drawing *drawing, const struct call_node *node, uint64_t start)
{
	const char *name = call_node_name(drawing->tree, node);
	uint64_t height = drawing->style.row_height;
	uint64_t y =
		drawing->header_height +
		height * (drawing->style.is_icicle ? node->depth : drawing->rows - 1 - node->depth);
	double x = share_of(drawing, start);
	struct buffer *out = drawing->out;
	LOCAL_BUFFER(tooltip);

	buffer_append_text(&tooltip, name);
	append_amount(drawing, node, &tooltip);
	buffer_append_text(out, "<g><title>");
	text_append_xml(out, buffer_text(&tooltip));
	buffer_format(out, "</title><rect x=\"%.4f%%\" y=\"%" PRIu64 "\" width=\"%.4f%%\"", x, y,
		      share_of(drawing, node->total));
	buffer_format(out, " height=\"%" PRIu64 "\" fill=\"#%06x\"/>", height - 1,
		      colour_of(drawing, node));
	buffer_format(out, "<text x=\"%.4f%%\" y=\"%" PRIu64 "\" dx=\"3\" dy=\"4\">", x,
		      y + height / 2);
	append_label(out, name, pixels_of(drawing, node->total));
	buffer_append_text(out, "</text></g>\n");
	output_drain(drawing->output);
}

static void draw_frames(const struct drawing *drawing)
{
	LOCAL_VECTOR(uint64_t, next_start); /* at each depth */

	vector_push(&next_start, 0);
	buffer_append_text(drawing->out, "<g id=\"frames\">\n");
	for (size_t place = 0; place < drawing->tree->order.count; place++) {
		const struct call_node *node = call_tree_at(drawing->tree, place);
		uint64_t start = next_start.items[node->depth];

		next_start.items[node->depth] += node->total;
		next_start.count = node->depth + 1;
		vector_push(&next_start, start);
		if (is_drawn(drawing, node))
			draw_frame(drawing, node, start);
	}
	buffer_append_text(drawing->out, "</g>\n");
}

char *flame_describe(const struct stack_counts *stack_counts, uint16_t event)
{
	const struct profile *profile = stack_counts->profile;
	struct sample_counts counts = stack_counts_samples(stack_counts, event);
	uint64_t samples = counts.taken;
	struct buffer text = { 0 };

	if (!(samples + counts.not_sampled) || profile->has_only_sums)
		return string_copy("");
	buffer_format(&text, "%" PRIu64 " sample%s of %s", samples, text_plural(samples),
		      profile_text(profile, profile->events.items[event].name));
	if (profile->end_time > profile->start_time)
		buffer_format(&text, " in %.2f s",
			      seconds_of(profile->end_time - profile->start_time));
	sample_counts_append_share(counts, "; ", &text);
	if (!profile->has_unjudged_stacks && samples)
		buffer_format(&text, "; %.1f%% whole stacks",
			      coverage_whole_percent(&stack_counts->coverage));
	if (!profile->has_unjudged_stacks || profile->losses[LOSS_SAMPLES])
		buffer_format(&text, "; %" PRIu64 " lost", profile->losses[LOSS_SAMPLES]);
	return buffer_text(&text);
}

struct legend_entry {
	const char *meaning;
	uint32_t colour;
};

/* From 0 to LEGEND_COUNT - 1. */
static struct legend_entry legend_entry_at(const struct flame_style *style, int place)
{
	static const char *const kinds[] = { "native", "kernel", "runtime" };
	static const char *const activities[] = { "running", "both", "waiting" };
	const struct legend_entry changes[] = { { "more", palette_change_colour(1) },
						{ "less", palette_change_colour(-1) },
						{ "vanished", VANISHED_COLOUR } };

	if (style->is_wall_clock)
		return (struct legend_entry){ activities[place],
					      palette_wall_colour(MODULE_NATIVE, "", place / 2.0) };
	return style->is_comparison
		       ? changes[place]
		       : (struct legend_entry){ kinds[place],
						palette_colour(style->palette,
							       MODULE_NATIVE + place, "") };
}

static void draw_legend(const struct drawing *drawing)
{
	buffer_append_text(drawing->out, "<svg id=\"legend\" x=\"100%\" overflow=\"visible\">");
	for (int i = 0; i < LEGEND_COUNT; i++) {
		struct legend_entry key = legend_entry_at(&drawing->style, i);
		int x = (i - LEGEND_COUNT) * LEGEND_SPACING;

		buffer_format(drawing->out,
			      "<rect x=\"%d\" y=\"32\" width=\"12\" height=\"12\" fill=\"#%06x\"/>",
			      x, key.colour);
		buffer_format(drawing->out, "<text x=\"%d\" dx=\"16\" y=\"42\">%s</text>", x,
			      key.meaning);
	}
	buffer_append_text(drawing->out, "</svg>");
}

/* Each note is one text, broken into lines for viewers that run no script. */
static void lay_out_notes(struct drawing *drawing)
{
	const struct notes *notes = drawing->style.notes;
	size_t columns =
		(size_t)((double)(drawing->width - 2 * NOTE_MARGIN) / NOTE_CHARACTER_WIDTH);
	struct buffer *out = &drawing->notes;

	for (size_t i = 0; notes && i < notes->sentences.count; i++) {
		buffer_append_text(out, "<text>");
		for (const char *rest = notes->sentences.items[i]; *rest;) {
			size_t length = text_wrap_length(rest, columns);
			AUTO_FREE char *line = string_format("%.*s", (int)length, rest);

			buffer_format(out, "<tspan x=\"%d\" y=\"%" PRIu64 "\" dy=\"4\">",
				      NOTE_MARGIN, drawing->header_height);
			text_append_xml(out, line);
			buffer_append_text(out, "</tspan>");
			drawing->header_height += NOTE_HEIGHT;
			rest += length;
		}
		buffer_append_text(out, "</text>\n");
	}
}

static void draw_header(const struct drawing *drawing)
{
	struct buffer *out = drawing->out;

	buffer_append_text(out, "<g id=\"header\"><text id=\"title\" x=\"10\" y=\"23\">");
	append_text(out, drawing->style.title);
	buffer_append_text(out, "</text>\n<text id=\"subtitle\" x=\"10\" y=\"42\">");
	append_text(out,
		    drawing->total ? drawing->style.subtitle : "There are no samples to draw.");
	buffer_append_text(out, "</text>\n");
	if (drawing->notes.size)
		buffer_format(out, "<g id=\"notes\">%.*s</g>\n", (int)drawing->notes.size,
			      drawing->notes.data);
	draw_legend(drawing);
	buffer_append_text(out, "</g>\n");
}

/* The least weight that keeps the data within its limit. */
static uint64_t least_weight_kept(const struct drawing *drawing)
{
	for (uint64_t least = 0;; least = least * 2 + 1) {
		size_t kept = 0;

		vector_each(node, &drawing->tree->nodes)
			kept += node->total >= least;
		if (kept <= NODE_LIMIT || least >= drawing->total / 2)
			return least;
	}
}

static void add_look(struct json *json, const struct look *look, const struct strings *names,
		     const struct strings *amounts)
{
	json_open(json, NULL, '[');
	json_text(json, NULL, strings_get(names, look->name));
	json_format_text(json, NULL, "#%06x", look->colour);
	json_text(json, NULL, strings_get(amounts, look->amount));
	if (look->function && look->function != look->name)
		json_text(json, NULL, strings_get(names, look->function));
	json_close(json, ']');
}

/* Each node is three numbers, in preorder: its look, depth and weight. Returns the node count. */
static size_t add_nodes(const struct drawing *drawing, struct json *json)
{
	uint64_t least = least_weight_kept(drawing);
	INTERN_TABLE(struct look) looks = { 0 };
	struct strings amounts;
	size_t count = 0;

	strings_init(&amounts);
	json_open(json, "nodes", '[');
	for (size_t place = 0; place < drawing->tree->order.count; place++) {
		const struct call_node *node = call_tree_at(drawing->tree, place);
		LOCAL_BUFFER(amount);

		if (place && (node->total < least || !is_wanted(drawing, node)))
			continue;
		if (drawing->style.is_comparison)
			append_amount(drawing, node, &amount);
		struct look look = { node->name, node->function, colour_of(drawing, node),
				     strings_intern_sized(&amounts, amount.data, amount.size) };

		json_unsigned(json, NULL, intern_table_add(&looks, &look, sizeof(look)));
		json_unsigned(json, NULL, node->depth);
		json_unsigned(json, NULL, node->total);
		count++;
	}
	json_close(json, ']');
	json_break_line(json);
	json_open(json, "looks", '[');
	vector_each(look, &looks) {
		if (look != looks.items)
			json_break_line(json);
		add_look(json, look, &drawing->tree->names, &amounts);
	}
	json_close(json, ']');
	json_break_line(json);
	intern_table_deinit(&looks);
	strings_deinit(&amounts);
	return count;
}

static void write_data(const struct drawing *drawing)
{
	const struct flame_style *style = &drawing->style;
	LOCAL_BUFFER(unit);
	LOCAL_BUFFER(data);
	struct json json = { .out = &data };

	json_open(&json, NULL, '{');
	bool is_complete = add_nodes(drawing, &json) == drawing->tree->order.count;

	json_unsigned(&json, "rowHeight", style->row_height);
	json_real(&json, "characterWidth", CHARACTER_WIDTH);
	json_unsigned(&json, "fixedWidth", style->width != 0);
	json_unsigned(&json, "icicle", style->is_icicle);
	json_unsigned(&json, "reversed", style->is_reversed);
	json_unsigned(&json, "reversible",
		      is_complete && !style->is_comparison && !style->is_wall_clock);
	json_unsigned(&json, "decimals", style->decimals);
	text_append_printable(&unit, style->unit);
	json_text(&json, "unit", buffer_text(&unit));
	json_close(&json, '}');
	buffer_append_text(drawing->out, "<metadata id=\"profile\">");
	text_append_xml(drawing->out, buffer_text(&data));
	buffer_append_text(drawing->out, "</metadata>\n");
}

static void write_document(const struct drawing *drawing, bool is_page)
{
	uint64_t height = drawing->header_height + (drawing->rows + 1) * drawing->style.row_height;
	struct buffer *out = drawing->out;

	if (is_page) {
		buffer_append_text(out, "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>");
		append_text(out, drawing->style.title);
		buffer_append_text(out, "</title>\n");
	} else {
		buffer_append_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
	}
	buffer_append_text(out, "<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"flame\"");
	buffer_format(out, " width=\"%" PRIu64 "\" height=\"%" PRIu64 "\">\n", drawing->width,
		      height);
	buffer_format(out, "<style><![CDATA[\n%s]]></style>\n",
		      (const char *)embedded_flame_css.data);
	buffer_append_text(out, "<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n");
	draw_frames(drawing);
	draw_header(drawing);
	write_data(drawing);
	buffer_format(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n",
		      (const char *)embedded_flame_js.data);
}

void flame_write(const struct call_tree *tree, struct flame_style style, struct output *output)
{
	style.title = style.title ? style.title : "Flame graph";
	style.subtitle = style.subtitle ? style.subtitle : "";
	style.unit = style.unit ? style.unit : "samples";
	style.palette = style.palette ? style.palette : palette_find(NULL);
	style.row_height = style.row_height ? style.row_height : USUAL_ROW_HEIGHT;
	struct drawing drawing = { tree,
				   style,
				   style.width ? style.width : USUAL_WIDTH,
				   tree->nodes.items[0].total,
				   .header_height = HEADER_HEIGHT,
				   .output = output,
				   .out = &output->pending };

	vector_each(node, &tree->nodes) {
		if (is_drawn(&drawing, node))
			drawing.rows = MAX(drawing.rows, node->depth + 1);
		if (style.is_comparison)
			drawing.largest_change =
				MAX(drawing.largest_change, (uint64_t)llabs(change_of(node)));
	}
	lay_out_notes(&drawing);
	write_document(&drawing, flame_is_page(output->path));
	buffer_deinit(&drawing.notes);
}
