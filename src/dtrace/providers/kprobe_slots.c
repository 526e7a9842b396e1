/*
 * Attaches fbt's probes where there is no kprobe_multi. Kprobes that share an event of tracefs have
 * no BPF cookies, so a map gives each function's slot by its address.
 */
#include <bpf/bpf.h>

#include "arch/x86_64/kernel_layout.h"
#include "dtrace/generate/emit.h"
#include "dtrace/providers/provider.h"

/* A kprobe stands at the function's start, or after the endbr64 there. */
static bool store_cookie(int map, const struct breakpoint *point, bool is_return)
{
	const uint64_t keys[] = { point->address << 1 | is_return,
				  (point->address + BRANCH_MARKER_SIZE) << 1 | is_return };

	return !bpf_map_update_elem(map, &keys[0], &point->cookie, BPF_ANY) &&
	       !bpf_map_update_elem(map, &keys[1], &point->cookie, BPF_ANY);
}

void d_emit_kprobe_event_cookie(struct d_emitter *emitter, bool is_return)
{
	const struct d_place key = { D_FRAME, -(int32_t)sizeof(uint64_t), sizeof(uint64_t) };

	d_call_helper(emitter, BPF_FUNC_get_func_ip);
	d_alu(emitter, BPF_LSH, R0, 1);
	d_alu(emitter, BPF_OR, R0, is_return);
	d_store(emitter, key, R0);
	d_look_up_entry(emitter, D_MAP_FUNCTION_SLOTS, key);
	d_leave_unless(emitter, BPF_JNE, R0, 0);
	d_load(emitter, R0, (struct d_place){ R0, 0, sizeof(uint64_t) });
}

struct error *d_attach_kprobe_event(const struct breakpoint_request *request,
				    const struct breakpoint *points, size_t count,
				    struct d_links *links)
{
	size_t added = 0;
	int link = -1;

	vector_push(&links->kprobe_events, NULL);
	TRY(kprobe_event_create(request->is_return, count, &vector_last(&links->kprobe_events)));
	struct kprobe_event *event = vector_last(&links->kprobe_events);

	for (size_t i = 0; i < count; i++) {
		d_show_progress(links, "attaching", i, count);
		if (store_cookie(links->function_slots, &points[i], request->is_return) &&
		    kprobe_event_add(event, points[i].name))
			added++;
		else
			d_count_refusal(links, &points[i], 1);
	}
	if (!added)
		return NULL;
	TRY(kprobe_event_attach(event, request->program, &link));
	vector_push(&links->fds, link);
	return NULL;
}
