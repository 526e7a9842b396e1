/* Which programs make which system calls, and how often? */
#pragma D option quiet

syscall:::entry { @calls[execname, probefunc] = count(); }

END { printa("%-16s %-24s %@10d\n", @calls); }
