/* How long do threads wait for a CPU once they are woken? */
#pragma D option quiet

sched:::wakeup { woken[args[0]->pr_addr] = timestamp; }

sched:::on-cpu /woken[(uintptr_t)curthread]/
{
	@[execname, "microseconds"] = quantize((timestamp - woken[(uintptr_t)curthread]) / 1000);
	woken[(uintptr_t)curthread] = 0;
}
