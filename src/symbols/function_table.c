#include "symbols/function_table.h"

void function_table_init(struct function_table *table, const struct elf_file *file)
{
	const struct function_table_reader *reader;

	*table = (struct function_table){ 0 };
	for (size_t i = 0; !table->data && (reader = function_table_reader_at(i)); i++) {
		void *data = reader->create ? reader->create(file) : NULL;

		if (data)
			*table = (struct function_table){ reader, data, i };
	}
}

void function_table_deinit(struct function_table *table)
{
	if (table->reader)
		table->reader->destroy(table->data);
	*table = (struct function_table){ 0 };
}
