/* Two fields whose strings come from one static buffer. Its provider is in the same file. */
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "shared_buffer.c"
#ifndef TRACEPOINT_HEADER_MULTI_READ
#define TRACEPOINT_CREATE_PROBES
#define TRACEPOINT_DEFINE
#endif
#include <arpa/inet.h>
#include <lttng/tracepoint.h>

TRACEPOINT_EVENT(net, sent, TP_ARGS(struct in_addr, from, struct in_addr, to),
		 TP_FIELDS(ctf_string(from, inet_ntoa(from)) ctf_string(to, inet_ntoa(to))))

#ifndef TRACEPOINT_HEADER_MULTI_READ
#include <lttng/tracepoint-event.h>

int main(void)
{
	tracepoint(net, sent, (struct in_addr){ 1 }, (struct in_addr){ 2 });
	return 0;
}
#endif
