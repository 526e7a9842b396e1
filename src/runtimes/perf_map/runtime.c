/* The runtime for any JIT compiler that lists its code in a perf map or a jitdump file. */
#include "unwind/runtime.h"
#include "base/file.h"
#include "runtimes/perf_map/jit_names.h"
#include "runtimes/perf_map/jitdump.h"

struct jit {
	struct runtime runtime;
	struct jit_names *names;
};

static struct jit_names *names_of(struct runtime *runtime)
{
	return ((struct jit *)runtime)->names;
}

static struct runtime *create(struct runtime common, struct mapper mapper)
{
	struct jit *jit = NEW(struct jit);

	*jit = (struct jit){ common,
			     jit_names_create(common.services->profile, common.pid, mapper) };
	return &jit->runtime;
}

static void destroy(struct runtime *runtime)
{
	jit_names_destroy(names_of(runtime));
	free(runtime);
}

static void visit_ids(struct runtime *runtime, const struct id_visitor *visitor)
{
	jit_names_visit_ids(names_of(runtime), visitor);
}

static void use_jitdump(struct runtime *runtime, int fd, struct mapper mapper,
			const struct mapped_range *range)
{
	if (fd >= 0) {
		jit_names_use_dump(names_of(runtime), file_duplicate(fd));
		return;
	}
	remote_mount mount = mapped_file_mount(mapper, range);

	if (mount)
		jit_names_use_remote_dump(names_of(runtime), mount, mapper, range);
}

static enum generated_step step(struct runtime *runtime, const struct raw_sample *raw,
				struct generated_frame frame)
{
	(void)raw;
	vector_push(frame.locations,
		    jit_names_locate(names_of(runtime), frame.pc - frame.is_return_address,
				     frame.time, frame.merges_functions));
	return GENERATED_NAMED;
}

static void catch_up(struct runtime *runtime)
{
	jit_names_catch_up(names_of(runtime));
}

const struct runtime_kind perf_map_runtime = {
	.language = { .name = "perf_map" },
	.create_for_generated_code = create,
	.is_code_log = jitdump_is_named,
	.destroy = destroy,
	.visit_ids = visit_ids,
	.use_code_log = use_jitdump,
	.step = step,
	.catch_up = catch_up,
};
