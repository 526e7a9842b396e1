#include "views/fold.h"

#include <inttypes.h>

void fold_write(const struct call_tree *tree, struct output *output)
{
	LOCAL_VECTOR(size_t, lengths); /* of the line, up to each depth */
	LOCAL_BUFFER(line);

	vector_push(&lengths, 0);
	for (size_t i = 1; i < tree->order.count && !output->failure; i++) {
		const struct call_node *node = &tree->nodes.items[tree->order.items[i]];

		lengths.count = node->depth;
		line.size = vector_last(&lengths);
		if (node->depth > 1)
			buffer_append_byte(&line, ';');
		buffer_append_text(&line, frame_text(&tree->cache, node->name));
		vector_push(&lengths, line.size);
		if (!node->self)
			continue;
		buffer_append(&output->pending, line.data, line.size);
		buffer_format(&output->pending, " %" PRIu64 "\n", node->self);
		output_drain(output);
	}
}
