/* The dtrace provider: BEGIN, END and ERROR. Sonde runs the first two; a fault fires the third. */
#include "dtrace/providers/provider.h"

static void offer(struct d_search *search)
{
	static const char *const names[] = { "BEGIN", "END", "ERROR" };

	for (uint32_t id = D_BEGIN_ID; id <= D_ERROR_ID; id++)
		d_offer(search, (struct d_probe){ { "dtrace", "", "", names[id - D_BEGIN_ID] },
						  &d_dtrace_provider,
						  .hook = id,
						  .id = id });
}

const struct d_provider d_dtrace_provider = {
	.name = "dtrace",
	.hidden_frames = -1,
	.offer = offer,
};
