#include "dtrace/run/ustack_capture.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/embedded.h"
#include "base/message.h"
#include "base/parse.h"
#include "base/text.h"
#include "capture/capture.h"
#include "capture/sampler.h"
#include "dtrace/providers/process.h"
#include "linux/bpf_loader.h"
#include "unwind/resolver.h"

#define REFRESH_INTERVAL (500 * MILLISECOND)

struct d_ustack_capture {
	struct profile *profile;
	struct target target;
	struct capture *capture; /* NULL if the script reads no user stack or address */
	struct d_stack_sink sink;
	uint64_t next_refresh;
	uint64_t cut_count;
};

static void accept_sample(void *context, const struct sample *sample)
{
	struct d_ustack_capture *ustacks = context;
	/* A thread of the kernel has no user stack. */
	bool is_cut = sample->cut && sample->stack;

	ustacks->cut_count += is_cut;
	ustacks->sink.accept(
		ustacks->sink.context,
		(struct d_user_stack){ sample->time,
				       ustacks->profile->threads.items[sample->thread].tid,
				       sample->cpu, sample->event, sample->stack, is_cut, true });
}

/* Returns whether the clause can fire in no other process than those that it adds. */
static bool add_processes(const struct d_script *script, const struct d_clause *clause,
			  id_vector *pids)
{
	bool are_all = true;

	if (clause->is_confined || clause->awaits_libraries)
		vector_push(pids,
			    (uint32_t)(script->target ? script->target
						      : (int32_t)script->watched_pids.items[0]));
	vector_each(item, &clause->probes) {
		const struct d_probe *probe = *item;
		bool is_own = probe->id == D_BEGIN_ID || probe->id == D_END_ID;
		uint32_t pid = (uint32_t)(probe->points.count ? probe->points.items[0]->binary->pid
							      : getpid());

		if ((is_own || probe->points.count) && (!pids->count || vector_last(pids) != pid))
			vector_push(pids, pid);
		are_all &= is_own || probe->points.count || clause->is_confined;
	}
	return are_all;
}

/* Returns whether any process is to be tracked. */
static bool choose_target(const struct d_script *script, struct target *target)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };

	vector_each(clause, &script->clauses) {
		if ((*clause)->reads_user_code)
			target->whole_machine |= !add_processes(script, *clause, &pids);
	}
	vector_sort(&pids, compare_ids);
	for (size_t i = 0; !target->whole_machine && i < pids.count; i++) {
		if (!i || pids.items[i] != pids.items[i - 1])
			vector_push(&target->pids, pids.items[i]);
	}
	return !target_is_empty(target);
}

static struct bpf_program *copier_for(struct bpf_object *object, size_t context)
{
	AUTO_FREE char *name = string_format("sonde_stack_%zu", context);

	return bpf_object__find_program_by_name(object, name);
}

static struct error *load_copiers(const struct d_loader *loader, struct sampler **sampler)
{
	const int *tables = loader->maps.items + D_MAP_STACK_COPIERS;
	struct bpf_object *object = NULL;
	bool is_any_wanted = false;
	uint32_t key = 0;

	for (size_t i = 0; i < D_IN_TRAMPOLINE; i++)
		is_any_wanted |= tables[i] >= 0;
	if (!is_any_wanted)
		return NULL;
	TRY(sampler_create(ring_layout_for((size_t)get_nprocs(), 0), sampler));
	TRY(bpf_loader_open(embedded_d_user_stack_bpf_o, &object));
	for (size_t i = 0; i < D_IN_TRAMPOLINE; i++) {
		bpf_program__set_autoload(copier_for(object, i), tables[i] >= 0);
		bpf_program__set_expected_attach_type(copier_for(object, i),
						      d_attach_type((enum d_context)i));
	}
	TRY(sampler_load(*sampler, object,
			 (struct sampler_settings){ .stack_limit = SAMPLER_STACK_LIMIT }));
	for (size_t i = 0; i < D_IN_TRAMPOLINE; i++) {
		int fd = bpf_program__fd(copier_for(object, i));

		if (tables[i] >= 0 && bpf_map_update_elem(tables[i], &key, &fd, BPF_ANY))
			return bpf_loader_explain(errno);
	}
	return NULL;
}

struct error *d_ustack_capture_create(const struct d_loader *loader, struct profile *profile,
				      struct d_stack_sink sink, struct d_ustack_capture **ustacks)
{
	*ustacks = NEW(struct d_ustack_capture);
	(*ustacks)->profile = profile;
	(*ustacks)->sink = sink;
	if (!choose_target(loader->script, &(*ustacks)->target))
		return NULL;
	struct tracking_client tracking_client = { NULL, sink.catch_up, sink.context };
	struct error *error = load_copiers(loader, &tracking_client.sampler);

	if (error) {
		sampler_destroy(tracking_client.sampler);
		return d_cannot_trace(error);
	}
	TRY(capture_create(&(*ustacks)->target, 0,
			   &(struct sampling_request){ .tracking_client = &tracking_client },
			   profile,
			   (struct sample_sink){ .accept = accept_sample, .context = *ustacks },
			   &(*ustacks)->capture));
	capture_start((*ustacks)->capture);
	return NULL;
}

void d_ustack_capture_destroy(struct d_ustack_capture *ustacks)
{
	if (!ustacks)
		return;
	capture_destroy(ustacks->capture);
	target_deinit(&ustacks->target);
	free(ustacks);
}

void d_ustack_capture_step(struct d_ustack_capture *ustacks, int wake_fd, uint64_t deadline)
{
	uint64_t now = clock_now();

	if (!ustacks->capture) {
		if (deadline > now)
			poll(&(struct pollfd){ wake_fd, POLLIN, 0 }, 1,
			     (int)((deadline - now) / MILLISECOND) + 1);
		return;
	}
	capture_step(ustacks->capture, wake_fd, deadline);
	if (now >= ustacks->next_refresh) {
		ustacks->next_refresh = now + REFRESH_INTERVAL;
		capture_refresh(ustacks->capture);
	}
}

bool d_ustack_capture_await_symbols(struct d_ustack_capture *ustacks, uint64_t timeout)
{
	return !ustacks->capture || capture_await_symbols(ustacks->capture, timeout);
}

location_id d_ustack_capture_locate(struct d_ustack_capture *ustacks, int32_t pid, uint64_t address,
				    uint64_t time)
{
	return resolver_locate(capture_resolver(ustacks->capture), pid, address, time);
}

void d_ustack_capture_visit_ids(struct d_ustack_capture *ustacks, const struct id_visitor *visitor)
{
	if (ustacks->capture)
		capture_visit_ids(ustacks->capture, visitor);
}

void d_ustack_capture_report(struct d_ustack_capture *ustacks)
{
	const struct profile *profile = ustacks->profile;

	if (!ustacks->capture)
		return;
	capture_refresh(ustacks->capture);
	uint64_t lost = profile->losses[LOSS_SAMPLES];

	if (lost)
		message("%" PRIu64
			" user stack%s dropped, and read [lost]; take fewer, with a predicate",
			lost, text_plural(lost));
	if (ustacks->cut_count)
		message("%" PRIu64
			" user stack%s cut short, and end in [cut]; `sonde record` says why",
			ustacks->cut_count, text_plural(ustacks->cut_count));
	vector_each(entry, &profile->metadata)
		message("%s", profile_text(profile, entry->value));
}
