#include "dtrace/run/consumer.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "dtrace/run/actions.h"
#include "dtrace/run/function_graph.h"
#include "dtrace/run/json.h"
#include "dtrace/run/queue.h"

/* How long a firing may take from reading the clock to reaching the ring, and still be in order. */
#define REORDER_WINDOW (20 * MILLISECOND)
#define LONGEST_SLEEP (250 * MILLISECOND)
#define REPORT_INTERVAL SECOND
/* Output waits for the symbolizer while the ring is still read, but not beyond these limits. */
#define SYMBOLIZER_TIMEOUT (10 * SECOND)
#define SYMBOLIZER_STEP (5 * MILLISECOND)
#define BACKLOG_LIMIT (64 * MIB)
/* After Ctrl-C, a terminal or a pipe that is behind gets this long. */
#define PRINTING_GRACE (500 * MILLISECOND)
#define ITEMS_BETWEEN_CHECKS 256

enum {
	LOSS_UNPRINTED = D_DROP_COUNT,
	LOSS_RETURN,
	LOSS_KIND_COUNT,
};

struct d_consumer {
	struct d_script *script;
	struct d_loader *loader;
	struct profile profile; /* of stacks and locations only */
	struct d_ustack_capture *ustacks;
	struct d_symbolizer *symbolizer;
	struct d_function_graph *graph; /* NULL unless function_graph serves a clause */
	uint64_t lost_in_graph;
	bool has_seen_exit;
	struct d_queue queue;
	struct d_action_runner runner;
	uint64_t next_fetch;
	uint64_t next_report;
	uint64_t interrupted_at; /* 0 until then */
	bool is_out_of_time;
	uint64_t unprinted_count;
	uint64_t reported[LOSS_KIND_COUNT];
};

/* A user symbol in a record is two words: an address, and a process's id or a location. */
typedef void (*symbol_handler)(const void *context, uint64_t *words);

static void each_user_symbol(const struct d_script *script, struct d_record *record,
			     symbol_handler handle, const void *context)
{
	const struct d_clause *clause =
		d_has_clause(record) ? script->clauses.items[record->clause] : NULL;

	for (size_t i = 0; clause && clause->reads_user_code && i < clause->actions.count; i++) {
		vector_each(field, &clause->actions.items[i]->fields) {
			if (field->type->kind == D_USER_SYMBOL &&
			    d_has_run(clause->actions.items[i], record))
				handle(context, (uint64_t *)((char *)record + field->offset));
		}
	}
}

struct firing_time {
	struct d_ustack_capture *ustacks;
	uint64_t time;
};

/* Replaces the pid with the address's location id, while the process's mappings are still known. */
static void locate_symbol(const void *context, uint64_t *words)
{
	const struct firing_time *firing = context;

	words[1] =
		d_ustack_capture_locate(firing->ustacks, (int32_t)words[1], words[0], firing->time);
}

static void visit_symbol(const void *context, uint64_t *words)
{
	const struct id_visitor *visitor = context;
	location_id id = (location_id)words[1];

	visitor->location(visitor->context, &id);
	words[1] = id;
}

/* The collector's roots. Only the queue holds ids: the aggregations' keys are text. */
static void list_roots(void *context, const struct id_visitor *visitor)
{
	struct d_consumer *consumer = context;

	vector_each(item, &consumer->queue.items) {
		if (item->kind == D_ITEM_STACK)
			visitor->stack(visitor->context, &item->stack.id);
		else if (item->kind == D_ITEM_RECORD)
			each_user_symbol(consumer->script, d_queued_record(&consumer->queue, item),
					 visit_symbol, visitor);
	}
	d_ustack_capture_visit_ids(consumer->ustacks, visitor);
}

static void take_records(void *context, uint64_t time)
{
	struct d_consumer *consumer = context;
	struct bpf_ring *ring = &consumer->loader->ring;
	uint64_t end = bpf_ring_reserved(ring);
	struct span bytes;

	for (uint64_t next = ring->position; next < end && !bpf_ring_read(ring, &next, &bytes) &&
					     ((const struct d_record *)bytes.data)->time <= time;) {
		struct d_record *record = d_queue_add_record(&consumer->queue, bytes);

		bpf_ring_release(ring, next);
		each_user_symbol(consumer->script, record, locate_symbol,
				 &(struct firing_time){ consumer->ustacks, record->time });
	}
}

static void accept_stack(void *context, struct d_user_stack stack)
{
	struct d_consumer *consumer = context;

	d_queue_add(&consumer->queue,
		    (struct d_item){ stack.time, .kind = D_ITEM_STACK, .stack = stack });
}

struct error *d_consumer_create(struct d_script *script, struct d_loader *loader,
				struct output *output, const sigset_t *signal_mask,
				struct d_consumer **result)
{
	struct d_consumer *consumer = *result = NEW(struct d_consumer);

	consumer->script = script;
	consumer->loader = loader;
	profile_init(&consumer->profile);
	consumer->symbolizer = d_symbolizer_create(&consumer->profile, script->options.writes_json);
	TRY(d_ustack_capture_create(loader, &consumer->profile,
				    (struct d_stack_sink){ accept_stack, take_records, consumer },
				    &consumer->ustacks));
	consumer->runner =
		(struct d_action_runner){ script,
					  consumer->symbolizer,
					  .first_output = output,
					  .output = output,
					  .signal_mask = signal_mask,
					  .flow = { script, .symbolizer = consumer->symbolizer } };
	d_aggregations_init(&consumer->runner.tables, loader, consumer->symbolizer);
	return d_function_graph_create(script, &consumer->graph);
}

void d_consumer_destroy(struct d_consumer *consumer)
{
	if (!consumer)
		return;
	d_function_graph_destroy(consumer->graph);
	d_action_runner_deinit(&consumer->runner);
	d_ustack_capture_destroy(consumer->ustacks);
	d_symbolizer_destroy(consumer->symbolizer);
	profile_deinit(&consumer->profile);
	d_queue_deinit(&consumer->queue);
	free(consumer);
}

static void accept_function(void *context, const struct function_event *event)
{
	d_queue_add(context,
		    (struct d_item){ event->time, .kind = D_ITEM_FUNCTION, .event = *event });
}

static void read_ring(struct d_consumer *consumer, uint64_t time)
{
	bpf_ring_refresh(&consumer->loader->ring);
	d_ustack_capture_step(consumer->ustacks, -1, 0);
	take_records(consumer, time);
	if (consumer->graph && d_loader_has_stopped(consumer->loader))
		function_graph_stop(d_function_graph_tracer(consumer->graph));
	if (consumer->graph)
		consumer->lost_in_graph +=
			function_graph_read(d_function_graph_tracer(consumer->graph), time,
					    accept_function, &consumer->queue);
	d_queue_sort(&consumer->queue);
}

void d_consumer_interrupt(struct d_consumer *consumer)
{
	d_loader_halt(consumer->loader);
	if (!consumer->interrupted_at)
		consumer->interrupted_at = clock_now();
}

/* Printing a full buffer can take a slow terminal many seconds. */
static void check_for_interrupt(struct d_consumer *consumer)
{
	struct stat status;
	sigset_t pending;

	if (!sigpending(&pending) &&
	    (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	     sigismember(&pending, SIGHUP)))
		d_consumer_interrupt(consumer);
	consumer->is_out_of_time = consumer->interrupted_at &&
				   clock_now() > consumer->interrupted_at + PRINTING_GRACE &&
				   !fstat(consumer->runner.output->fd, &status) &&
				   !S_ISREG(status.st_mode);
}

static bool only_prints(const struct d_script *script, const struct d_record *record)
{
	if (record->clause == D_FAULT_RECORD)
		return true;
	vector_each(action, &script->clauses.items[record->clause]->actions) {
		if ((*action)->kind > D_PRINTF)
			return false;
	}
	return true;
}

static struct error *consume_record(struct d_consumer *consumer, const struct d_record *record,
				    const struct d_item *item)
{
	const struct d_clause *clause =
		d_has_clause(record) ? consumer->script->clauses.items[record->clause] : NULL;

	if (record->clause == D_GATE_RECORD) {
		d_function_graph_set_gate(consumer->graph, (const struct d_gate_record *)record);
		return NULL;
	}
	if (consumer->is_out_of_time && record->probe != D_END_ID &&
	    only_prints(consumer->script, record)) {
		consumer->unprinted_count++;
		return NULL;
	}
	for (size_t i = 0; clause && clause->may_exit && i < clause->actions.count; i++)
		consumer->has_seen_exit |= clause->actions.items[i]->kind == D_EXIT &&
					   d_has_run(clause->actions.items[i], record);
	return d_run_actions(&consumer->runner, record,
			     clause && clause->takes_user_stack
				     ? d_queue_find_stack(&consumer->queue, consumer->script, item)
				     : (struct d_user_stack){ 0 });
}

static struct error *consume_item(struct d_consumer *consumer, const struct d_item *item)
{
	struct d_record record;

	if (item->kind == D_ITEM_FETCH)
		return d_aggregations_fetch(&consumer->runner.tables, item->generation);
	if (item->kind == D_ITEM_RECORD)
		return consume_record(consumer, d_queued_record(&consumer->queue, item), item);
	for (size_t position = 0;
	     item->kind == D_ITEM_FUNCTION && !consumer->has_seen_exit &&
	     d_function_graph_next_record(consumer->graph, &item->event, &position, &record);)
		TRY(consume_record(consumer, &record, item));
	return NULL;
}

/*
 * Finds the newest generation that the actions up to `horizon` need, so that one scan of the BPF
 * maps serves them all.
 */
static void settle_generations(struct d_consumer *consumer, uint64_t horizon)
{
	uint64_t *settled = &consumer->runner.tables.settled_generation;

	vector_each(item, &consumer->queue.items) {
		const struct d_record *record = item->kind == D_ITEM_RECORD
							? d_queued_record(&consumer->queue, item)
							: NULL;

		if (item->time > horizon)
			break;
		if (!record || !d_has_clause(record))
			continue;
		vector_each(action, &consumer->script->clauses.items[record->clause]->actions) {
			if ((*action)->kind >= D_PRINTA && d_has_run(*action, record))
				*settled = MAX(*settled, *(const uint64_t *)((const char *)record +
									     (*action)->extra));
		}
	}
}

static struct error *consume_until(struct d_consumer *consumer, uint64_t horizon)
{
	struct d_queue *queue = &consumer->queue;
	struct error *error = NULL;
	size_t done = 0;

	if (consumer->script->closes_generations)
		settle_generations(consumer, horizon);
	while (!error && done < queue->items.count && queue->items.items[done].time <= horizon) {
		if (done % ITEMS_BETWEEN_CHECKS == ITEMS_BETWEEN_CHECKS - 1)
			check_for_interrupt(consumer);
		error = consume_item(consumer, &queue->items.items[done++]);
	}
	d_queue_drop(queue, done);
	return error ? error : output_flush(consumer->runner.output);
}

static uint64_t count_losses(const struct d_consumer *consumer, size_t kind)
{
	if (kind == LOSS_UNPRINTED)
		return consumer->unprinted_count;
	if (kind == LOSS_RETURN)
		return consumer->loader->links.missed_returns;
	return __atomic_load_n(&consumer->loader->shared->drops[kind], __ATOMIC_RELAXED) +
	       (kind == D_DROP_FIRING ? d_loader_count_missed(consumer->loader) : 0) +
	       (kind == D_DROP_RECORD ? consumer->lost_in_graph : 0);
}

static void report_losses(struct d_consumer *consumer)
{
	static const struct {
		const char *kind;
		const char *what;
		const char *fix;
	} losses[LOSS_KIND_COUNT] = {
		{ "records", "drop", "raise -b, or record less with a predicate" },
		{ "aggregations", "aggregation drop", "raise -x aggsize or -x aggrate" },
		{ "variables", "dynamic variable drop",
		  "assign 0 to those that are done with, or raise -x dynvarsize" },
		{ "arguments", "unreadable argument",
		  "each was taken as 0, as it lay in a floating-point register, in thread-local "
		  "storage, behind a stripped name or in a page that was not in memory" },
		{ "firings", "missed firing",
		  "the kernel skips a probe while its clauses run on that CPU, so shorten them" },
		{ "results", "early return",
		  "each fired at a tail call that Sonde could not follow, before the call had "
		  "ended; probe the callee or the caller" },
		{ "returns", "missed return",
		  "a tail call did not reach the function that the files name, or a signal's "
		  "handler jumped out of it" },
		{ "unprinted", "unprinted record",
		  "the output was behind when tracing was interrupted, so write to a file with "
		  "-o" },
		{ "returns", "missed return",
		  "the kernel follows only so many calls at once, and none inside a probe; up to 8 "
		  "probes have no such limit" },
	};

	for (size_t i = 0; i < LOSS_KIND_COUNT; i++) {
		uint64_t total = count_losses(consumer, i);
		uint64_t count = total - MIN(total, consumer->reported[i]);

		consumer->reported[i] += count;
		if (count)
			message("%" PRIu64 " %s%s; %s", count, losses[i].what, text_plural(count),
				losses[i].fix);
		if (count && consumer->script->options.writes_json)
			d_json_drops(&consumer->runner.output->pending, clock_now(), losses[i].kind,
				     count);
	}
}

static void run_periodic_work(struct d_consumer *consumer, uint64_t now)
{
	if (now >= consumer->next_fetch && consumer->script->aggregations.count) {
		consumer->next_fetch = now + consumer->script->options.aggregation_interval;
		d_queue_add(&consumer->queue,
			    (struct d_item){ now, .kind = D_ITEM_FETCH,
					     .generation = d_aggregations_close_generation(
						     &consumer->runner.tables) });
	}
	if (now >= consumer->next_report) {
		consumer->next_report = now + REPORT_INTERVAL;
		d_loader_set_wall_clock(consumer->loader);
		report_losses(consumer);
	}
}

struct error *d_consumer_step(struct d_consumer *consumer)
{
	const struct d_queue *queue = &consumer->queue;
	uint64_t sleep = MIN(consumer->script->options.switch_interval,
			     queue->items.count ? REORDER_WINDOW : LONGEST_SLEEP);

	d_ustack_capture_step(consumer->ustacks, consumer->loader->ring.wakeups,
			      clock_now() + sleep);
	uint64_t now = clock_now();

	run_periodic_work(consumer, now);
	read_ring(consumer, now);
	d_symbolizer_collect(consumer->symbolizer, list_roots, consumer);
	if (queue->items.count &&
	    !d_ustack_capture_await_symbols(consumer->ustacks, SYMBOLIZER_STEP) &&
	    queue->items.items->time + SYMBOLIZER_TIMEOUT > now &&
	    queue->bytes.size < BACKLOG_LIMIT)
		return NULL;
	return consume_until(consumer, now - REORDER_WINDOW);
}

struct error *d_consumer_drain(struct d_consumer *consumer, uint64_t horizon)
{
	read_ring(consumer, clock_now());
	if (consumer->queue.items.count)
		d_ustack_capture_await_symbols(consumer->ustacks, SYMBOLIZER_TIMEOUT);
	return consume_until(consumer, horizon);
}

struct error *d_consumer_finish(struct d_consumer *consumer)
{
	struct d_aggregations *tables = &consumer->runner.tables;

	TRY(d_consumer_drain(consumer, UINT64_MAX));
	TRY(d_aggregations_fetch(tables, d_aggregations_close_generation(tables)));
	d_print_aggregations(&consumer->runner);
	TRY(output_flush(consumer->runner.output));
	report_losses(consumer);
	d_ustack_capture_report(consumer->ustacks);
	return output_flush(consumer->runner.output);
}
