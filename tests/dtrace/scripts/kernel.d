/* The kernel's types, and what Sonde knows of its own process. */
#pragma D option quiet

struct task_struct *leader;

BEGIN
{
	leader = curthread->group_leader;
	printf("%s %s %s\n", execname, leader->comm, curpsinfo->pr_fname);
	printf("%d %d %d %d\n", pid == $pid, tid == $pid, ppid == $ppid, uid == $uid && gid == $gid);
	this->process = curpsinfo;
	printf("%d %d %d\n", this->process->pr_pid == pid, this->process->pr_sid == $sid,
		curlwpsinfo->pr_lwpid == tid);
	printf("%d %d\n", progenyof($pid), progenyof(0x7fffffff));
	printf("%d %d\n", (uintptr_t)&leader->comm - (uintptr_t)leader == offsetof(struct task_struct, comm),
		sizeof(atomic64_t));
	printf("%d %d %d\n", PIDTYPE_PID, leader->in_execve, ((sector_t)-1) > 0);
	printf("%s %s %s\n", fds[0].fi_pathname, fds[0].fi_name, fds[999].fi_pathname);
	printf("%a %a ", &`schedule, (uintptr_t)&vmlinux`schedule + 5);
	printf("%s %s\n", func((uintptr_t)&`schedule + 5), mod(&`schedule));
	printf("%d %d\n", stackdepth, cpu == curcpu->cpu_id);
	trace(leader->comm);
	exit(0);
}
