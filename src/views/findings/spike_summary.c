#include "views/findings/spike_summary.h"

#include "views/findings/findings_writer.h"

#define ROWS_SHOWN 8
#define FRAMES_SHOWN 12

static void append_stack(const struct spike_growth *growth, struct buffer *out)
{
	buffer_format(out, "\nThe stack that grew most, by %.1f\n", growth->stack_growth);
	for (size_t i = 0; i < MIN(growth->stack.count, FRAMES_SHOWN); i++)
		buffer_format(out, "  %s\n", growth->stack.items[i]);
	if (growth->stack.count > FRAMES_SHOWN)
		buffer_format(out, "  and %zu more\n", growth->stack.count - FRAMES_SHOWN);
}

void spike_summary_write(const struct profile *profile, const sample_vector *samples,
			 struct time_span calm, struct time_span spike, struct buffer *out)
{
	CLEANUP(spike_growth_deinit) struct spike_growth growth;

	spike_growth_init(&growth, profile, samples, calm, spike);
	findings_write_tables(&growth.findings, (struct findings_style){ .most_rows = ROWS_SHOWN },
			      out);
	if (growth.has_stack)
		append_stack(&growth, out);
	if (!findings_row_count(&growth.findings))
		buffer_append_text(out, "\nThe target has no samples in the spike.\n");
}
