/*
 * The file holds the graph twice: as plain shapes, for viewers that run no script, and as data,
 * from which web/flame.js redraws it. Zooming then shows frames too narrow to have been drawn.
 * Names appear only as escaped text, never inside the script.
 */
#include "views/flame.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/embedded.h"
#include "base/text.h"

/* In pixels. */
#define ROW_HEIGHT 17
#define HEADER_HEIGHT 56
#define CHARACTER_WIDTH 7.25
#define NOMINAL_WIDTH 1200.0
#define NARROWEST_FRAME 0.1
#define LABEL_PADDING 6
#define SHORTEST_LABEL 3
#define ELLIPSIS "\xe2\x80\xa6"
/* Browsers slow down beyond this, so the rarest frames are left out of the data. */
#define NODE_LIMIT 500000

struct look {
	string_id name;
	uint32_t kind;
};

struct drawing {
	const struct tally *tally;
	struct call_tree_shape shape;
	struct flame_style style;
	struct call_tree tree;
	uint64_t total;
	uint32_t rows;
	const char *unit;
	struct output *output;
	struct buffer *out;
};

static const struct call_node *node_at(const struct drawing *drawing, size_t place)
{
	return &drawing->tree.nodes.items[drawing->tree.order.items[place]];
}

static double share_of(const struct drawing *drawing, uint64_t weight)
{
	return percent(weight, drawing->total);
}

static bool is_wide_enough(const struct drawing *drawing, const struct call_node *node)
{
	return share_of(drawing, node->total) / 100 * NOMINAL_WIDTH >= NARROWEST_FRAME;
}

static void append_text(struct buffer *out, const char *raw)
{
	LOCAL_BUFFER(printable);

	text_append_printable(&printable, raw);
	text_append_xml(out, buffer_text(&printable));
}

static void append_label(struct buffer *out, const char *name, double share)
{
	double room = (share / 100 * NOMINAL_WIDTH - LABEL_PADDING) / CHARACTER_WIDTH;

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
	const char *name = frame_text(&drawing->tree.cache, node->name);
	uint32_t y = HEADER_HEIGHT + ROW_HEIGHT * (drawing->style.is_icicle
							   ? node->depth
							   : drawing->rows - 1 - node->depth);
	double share = share_of(drawing, node->total);
	double x = share_of(drawing, start);
	struct buffer *out = drawing->out;

	buffer_append_text(out, "<g><title>");
	text_append_xml(out, name);
	buffer_format(out, " (%" PRIu64 " ", node->total);
	append_text(out, drawing->unit);
	buffer_format(out,
		      ", %.2f%%)</title><rect x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" "
		      "fill=\"#%06x\"/>",
		      share, x, y, share, ROW_HEIGHT - 1,
		      palette_colour(drawing->style.palette, node->kind, name));
	buffer_format(out, "<text x=\"%.4f%%\" y=\"%u\" dx=\"3\" dy=\"12\">", x, y);
	append_label(out, name, share);
	buffer_append_text(out, "</text></g>\n");
	output_drain(drawing->output);
}

static void draw_frames(const struct drawing *drawing)
{
	LOCAL_VECTOR(uint64_t, next_start); /* at each depth */

	vector_push(&next_start, 0);
	buffer_append_text(drawing->out, "<g id=\"frames\">\n");
	for (size_t place = 0; place < drawing->tree.order.count; place++) {
		const struct call_node *node = node_at(drawing, place);
		uint64_t start = next_start.items[node->depth];

		next_start.items[node->depth] += node->total;
		next_start.count = node->depth + 1;
		vector_push(&next_start, start);
		if (is_wide_enough(drawing, node))
			draw_frame(drawing, node, start);
	}
	buffer_append_text(drawing->out, "</g>\n");
}

static const char *title_of(const struct drawing *drawing)
{
	const char *title = drawing->style.title
				    ? drawing->style.title
				    : profile_fact(drawing->tally->profile, FACT_TARGET);

	return title ? title : "Flame graph";
}

static char *describe(const struct drawing *drawing)
{
	const struct profile *profile = drawing->tally->profile;
	const struct coverage *coverage = &drawing->tally->coverage;
	uint16_t event = drawing->shape.event;
	uint64_t samples = tally_total(drawing->tally, event).samples;

	if (!drawing->total)
		return string_copy("There are no samples to draw.");
	return string_format("%" PRIu64 " sample%s of %s in %.2f s; %.1f%% whole stacks; %" PRIu64
			     " lost",
			     samples, text_plural(samples),
			     profile_text(profile, profile->events.items[event].name),
			     seconds_of(profile->end_time - profile->start_time),
			     coverage_whole_percent(coverage), profile->losses[LOSS_SAMPLES]);
}

static void draw_header(const struct drawing *drawing)
{
	static const char *const kinds[MODULE_KIND_COUNT] = {
		[MODULE_NATIVE] = "native", [MODULE_KERNEL] = "kernel", [MODULE_JIT] = "JIT"
	};
	const int key_spacing = 72;
	AUTO_FREE char *description = describe(drawing);
	struct buffer *out = drawing->out;

	buffer_append_text(out, "<g id=\"header\"><text id=\"title\" x=\"10\" y=\"23\">");
	append_text(out, title_of(drawing));
	buffer_append_text(out, "</text>\n<text id=\"subtitle\" x=\"10\" y=\"42\">");
	append_text(out, description);
	buffer_append_text(out, "</text>\n<svg id=\"legend\" x=\"100%\" overflow=\"visible\">");
	for (int kind = MODULE_NATIVE; kind < MODULE_KIND_COUNT; kind++) {
		int x = (kind - MODULE_KIND_COUNT) * key_spacing;

		buffer_format(out,
			      "<rect x=\"%d\" y=\"32\" width=\"12\" height=\"12\" "
			      "fill=\"#%06x\"/><text x=\"%d\" dx=\"16\" y=\"42\">%s</text>",
			      x, palette_colour(drawing->style.palette, (enum module_kind)kind, ""),
			      x, kinds[kind]);
	}
	buffer_append_text(out, "</svg></g>\n");
}

/* The least weight that keeps the data within its limit. */
static uint64_t least_weight_kept(const struct drawing *drawing)
{
	for (uint64_t least = 0;; least = least * 2 + 1) {
		size_t kept = 0;

		vector_each(node, &drawing->tree.nodes)
			kept += node->total >= least;
		if (kept <= NODE_LIMIT || least >= drawing->total / 2)
			return least;
	}
}

/* Each node is three numbers, in tree order: its look, its depth and its weight. */
static void write_data(const struct drawing *drawing)
{
	uint64_t least = least_weight_kept(drawing);
	TABLE(struct look) looks = { 0 };
	LOCAL_BUFFER(unit);
	LOCAL_BUFFER(json);

	buffer_format(&json, "{\"rowHeight\":%d,\"characterWidth\":%g,", ROW_HEIGHT,
		      CHARACTER_WIDTH);
	buffer_format(&json, "\"icicle\":%d,\"reversed\":%d,\"complete\":%d,\"unit\":",
		      drawing->style.is_icicle, drawing->shape.is_reversed, !least);
	text_append_printable(&unit, drawing->unit);
	text_append_json(&json, buffer_text(&unit));
	buffer_append_text(&json, ",\n\"nodes\":[");
	for (size_t place = 0; place < drawing->tree.order.count; place++) {
		const struct call_node *node = node_at(drawing, place);
		struct look look = { node->name, node->kind };

		if (node->total >= least)
			buffer_format(&json, "%s%u,%u,%" PRIu64, place ? "," : "",
				      table_intern(&looks, &look, sizeof(look)), node->depth,
				      node->total);
	}
	buffer_append_text(&json, "],\n\"looks\":[");
	vector_each(look, &looks) {
		const char *name = frame_text(&drawing->tree.cache, look->name);

		buffer_append_text(&json, look == looks.items ? "[" : ",\n[");
		text_append_json(&json, name);
		buffer_format(&json, ",\"#%06x\"]",
			      palette_colour(drawing->style.palette, look->kind, name));
	}
	buffer_append_text(&json, "]}");
	buffer_append_text(drawing->out, "<metadata id=\"profile\">");
	text_append_xml(drawing->out, buffer_text(&json));
	buffer_append_text(drawing->out, "</metadata>\n");
	table_deinit(&looks);
}

static void write_document(const struct drawing *drawing, bool is_page)
{
	struct buffer *out = drawing->out;

	if (is_page) {
		buffer_append_text(out, "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>");
		append_text(out, title_of(drawing));
		buffer_append_text(out, "</title>\n");
	} else {
		buffer_append_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
	}
	buffer_format(out,
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"flame\" width=\"%.0f\" "
		      "height=\"%u\">\n",
		      NOMINAL_WIDTH, HEADER_HEIGHT + (drawing->rows + 1) * ROW_HEIGHT);
	buffer_format(out,
		      "<style><![CDATA[\n%s]]></style>\n<rect class=\"paper\" width=\"100%%\" "
		      "height=\"100%%\"/>\n",
		      (const char *)embedded_flame_css.data);
	draw_frames(drawing);
	draw_header(drawing);
	write_data(drawing);
	buffer_format(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n",
		      (const char *)embedded_flame_js.data);
}

uint64_t flame_write(const struct tally *tally, struct call_tree_shape shape,
		     struct flame_style style, struct output *output)
{
	struct drawing drawing = { .tally = tally,
				   .shape = shape,
				   .style = style,
				   .unit = "samples",
				   .output = output,
				   .out = &output->pending };

	call_tree_init(&drawing.tree, tally, shape);
	drawing.total = drawing.tree.nodes.items[0].total;
	if (shape.weight == WEIGHT_PERIOD && drawing.total) {
		const struct event *event = &tally->profile->events.items[shape.event];

		drawing.unit = profile_event_is_clock(tally->profile, event)
				       ? "ns"
				       : profile_text(tally->profile, event->name);
	}
	vector_each(node, &drawing.tree.nodes) {
		if (is_wide_enough(&drawing, node))
			drawing.rows = MAX(drawing.rows, node->depth + 1);
	}
	write_document(&drawing, text_ends_with(output->path, ".html"));
	call_tree_deinit(&drawing.tree);
	return drawing.total;
}
