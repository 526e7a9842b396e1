/* As functions.c, with smaller events: an exit belongs to its thread's last open entry. */
#include <sonde/trace.h>

SONDE_EVENT(lttng_ust_cyg_profile_fast, func_entry, SONDE_DEBUG_FUNCTION, SONDE_HEX(void *, addr));
SONDE_EVENT(lttng_ust_cyg_profile_fast, func_exit, SONDE_DEBUG_FUNCTION);

SONDE_EXPORTED void __cyg_profile_func_enter(void *function, void *call_site);
SONDE_EXPORTED void __cyg_profile_func_exit(void *function, void *call_site);

void __cyg_profile_func_enter(void *function, void *call_site)
{
	(void)call_site;
	SONDE_TRACE_FOR(function, lttng_ust_cyg_profile_fast, func_entry, function);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
	(void)call_site;
	SONDE_TRACE_FOR(function, lttng_ust_cyg_profile_fast, func_exit);
}
