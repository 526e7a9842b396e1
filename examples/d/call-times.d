/* How long do a process's system calls take? Give -c or -p. */
#pragma D option quiet

syscall:::entry /pid == $target/ { self->start = timestamp; }

syscall:::return /self->start/
{
	@[probefunc, "microseconds"] = quantize((timestamp - self->start) / 1000);
	self->start = 0;
}
