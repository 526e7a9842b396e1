#include "runtimes/hotspot/roles.h"

#include "base/text.h"

static void refine_java_role(const struct frame_description *frame, struct frame_role *role)
{
	if (!strcmp(frame->module_name, HOTSPOT_STUBS_MODULE))
		role->origin = ORIGIN_RUNTIME;
	else if (TEXT_STARTS_WITH_ANY(frame->function, "java.", "jdk.", "sun."))
		role->origin = ORIGIN_STANDARD_LIBRARY;
	/* These locks park a thread just as a pool's queue does. */
	if (TEXT_CONTAINS_ANY(frame->function, "locks.Reentrant", "locks.StampedLock"))
		role->awaits = AWAITS_RESOURCE;
}

static void refine_vm_role(const char *function, struct frame_role *role)
{
	role->origin = ORIGIN_RUNTIME;
	/* Monitors and Thread.sleep() are built on condition variables. */
	if (TEXT_CONTAINS_ANY(function, "ObjectMonitor::enter", "JVM_Sleep"))
		role->awaits = AWAITS_RESOURCE;
	/* A parked thread, the VM's own threads, and the launcher, which only joins `main`. */
	else if (TEXT_CONTAINS_ANY(function, "Unsafe_Park", "GangWorker::loop", "WorkerThread::run",
				   "ConcurrentGCThread::run", "signal_thread_entry",
				   "ContinueInNewThread"))
		role->awaits = AWAITS_WORK;
}

void hotspot_refine_role(const struct frame_description *frame, struct frame_role *role)
{
	if (frame->kind == MODULE_JIT)
		refine_java_role(frame, role);
	else if (TEXT_STARTS_WITH_ANY(frame->module_name, "libjvm.so", "libjava.so", "libjli.so",
				      "libnio.so", "libnet.so", "libjimage.so"))
		refine_vm_role(frame->function, role);
}
