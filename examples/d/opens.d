/* Who opens which file, and with what result? */
#pragma D option quiet

BEGIN { printf("%7s %-16s %4s %5s %s\n", "PID", "COMMAND", "FD", "ERRNO", "PATH"); }

syscall::openat:entry { self->path = arg1; }

/* By now the kernel has read the path, so its page is in memory. */
syscall::openat:return /self->path/
{
	printf("%7d %-16s %4d %5d %s\n", pid, execname, arg0, errno, copyinstr(self->path));
	self->path = 0;
}
