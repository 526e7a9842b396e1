#include "views/flame/fold.h"

#include "base/text.h"

void fold_write(const struct call_tree *tree, unsigned decimals, struct output *output)
{
	LOCAL_VECTOR(size_t, lengths); /* of the line, up to each depth */
	LOCAL_BUFFER(line);

	vector_push(&lengths, 0);
	for (size_t i = 1; i < tree->order.count && !output->failure; i++) {
		const struct call_node *node = call_tree_at(tree, i);

		lengths.count = node->depth;
		line.size = vector_last(&lengths);
		if (node->depth > 1)
			buffer_append_byte(&line, ';');
		buffer_append_text(&line, call_node_name(tree, node));
		vector_push(&lengths, line.size);
		if (!node->self)
			continue;
		buffer_append(&output->pending, line.data, line.size);
		buffer_append_byte(&output->pending, ' ');
		text_append_count(&output->pending, node->self, decimals);
		buffer_append_byte(&output->pending, '\n');
		output_drain(output);
	}
}
