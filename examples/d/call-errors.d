/* Which system calls fail, and why? */
#pragma D option quiet

syscall:::return /errno/ { @failures[execname, probefunc, errno] = count(); }

END { printa("%-16s %-24s errno %-3d %@10d\n", @failures); }
