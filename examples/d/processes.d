/* Which programs start, with which arguments, and how long do they live? */
#pragma D option quiet

proc:::exec-success
{
	started[pid] = timestamp;
	printf("%7d starts  %s\n", pid, curpsinfo->pr_psargs);
}

proc:::exit /started[pid]/
{
	printf("%7d %-7s %s after %d ms\n", pid, args[0] == CLD_EXITED ? "ends" : "dies", execname,
	    (timestamp - started[pid]) / 1000000);
	started[pid] = 0;
}
