#include "symbols/kernel/symbol_printer.h"

#include <bpf/bpf.h>
#include <string.h>

#include "arch/x86_64/kernel_layout.h"
#include "base/embedded.h"
#include "base/memory.h"
#include "linux/bpf_loader.h"
#include "symbols/kernel/symbol_printer_abi.h"

struct symbol_printer {
	struct bpf_object *object;
	int program;
	int answer_map;
	struct printed_symbol printed;
};

struct error *symbol_printer_create(struct symbol_printer **printer)
{
	struct bpf_object *object = NULL;

	TRY(bpf_loader_open(embedded_symbol_printer_bpf_o, &object));
	struct error *error = bpf_loader_load(object);

	if (error) {
		bpf_object__close(object);
		return error;
	}
	*printer = NEW(struct symbol_printer);
	(*printer)->object = object;
	(*printer)->program = bpf_program__fd(bpf_object__next_program(object, NULL));
	(*printer)->answer_map = bpf_object__find_map_fd_by_name(object, "answer");
	return NULL;
}

void symbol_printer_destroy(struct symbol_printer *printer)
{
	if (!printer)
		return;
	bpf_object__close(printer->object);
	free(printer);
}

bool symbol_printer_ask(struct symbol_printer *printer, uint64_t address,
			struct symbol_answer *answer)
{
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = &address,
					 .ctx_size_in = sizeof(address) };
	uint32_t key = 0;

	if (bpf_prog_test_run_opts(printer->program, &run) || run.retval ||
	    bpf_map_lookup_elem(printer->answer_map, &key, &printer->printed))
		return false;
	/* An address in no symbol is printed as a bare number. */
	char *rest = strchr(printer->printed.text, '+');

	if (!rest)
		return false;
	*rest++ = '\0';
	answer->name = printer->printed.text;
	answer->offset = strtoull(rest, &rest, 16);
	strsep(&rest, "[");
	answer->module = strsep(&rest, "] ");
	return true;
}

uint64_t symbol_printer_text_start(struct symbol_printer *printer)
{
	struct symbol_answer answer;

	for (uint64_t address = KERNEL_IMAGE_START; address < KERNEL_IMAGE_END;
	     address += KERNEL_IMAGE_ALIGNMENT) {
		if (symbol_printer_ask(printer, address, &answer))
			return address;
	}
	return 0;
}
