/* An LD_PRELOAD helper that traces function entries and exits under -finstrument-functions. */
#include <sonde/trace.h>

SONDE_EVENT(lttng_ust_cyg_profile, func_entry, SONDE_DEBUG_FUNCTION, SONDE_HEX(void *, addr),
	    SONDE_HEX(void *, call_site));
SONDE_EVENT(lttng_ust_cyg_profile, func_exit, SONDE_DEBUG_FUNCTION, SONDE_HEX(void *, addr),
	    SONDE_HEX(void *, call_site));

SONDE_EXPORTED void __cyg_profile_func_enter(void *function, void *call_site);
SONDE_EXPORTED void __cyg_profile_func_exit(void *function, void *call_site);

void __cyg_profile_func_enter(void *function, void *call_site)
{
	SONDE_TRACE_FOR(function, lttng_ust_cyg_profile, func_entry, function, call_site);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
	SONDE_TRACE_FOR(function, lttng_ust_cyg_profile, func_exit, function, call_site);
}
