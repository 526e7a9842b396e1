#include "linux/bpf_links.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/file.h"

struct error *bpf_links_attach(struct bpf_links *links, struct bpf_object *object)
{
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__prev_program(object, program));) {
		if (!bpf_program__autoload(program))
			continue;
		struct bpf_link *link = bpf_program__attach(program);

		if (!link)
			return bpf_loader_explain(errno);
		if (bpf_program__expected_attach_type(program) == BPF_TRACE_ITER)
			links->iterator = link;
		else
			vector_push(&links->tracepoints, link);
	}
	return NULL;
}

void bpf_links_deinit(struct bpf_links *links)
{
	vector_each(link, &links->tracepoints)
		bpf_link__destroy(*link);
	vector_deinit(&links->tracepoints);
	bpf_link__destroy(TAKE(links->iterator));
}

bool bpf_links_iterate(const struct bpf_links *links, struct buffer *output)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(links->iterator));

	/* The kernel pauses an iterator that has gone on for long without writing. */
	while (!file_read_rest(fd, SIZE_MAX, output)) {
		if (errno != EAGAIN)
			return false;
	}
	return true;
}
