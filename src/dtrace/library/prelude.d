/*
 * The D library that is parsed before every script: typedefs, built-in variables and translators. A
 * definition is checked only where it is used, so a script that needs no kernel type never reads
 * BTF.
 *
 * Only in this file is an inline with parameters called as a function, does a constant condition
 * leave the other arm unchecked, may translators be defined, and are the compiler's __ names
 * visible.
 */

typedef char int8_t, s8, __s8;
typedef short int16_t, s16, __s16;
typedef int int32_t, s32, __s32, pid_t, id_t, processorid_t, psetid_t, chipid_t, lgrp_id_t;
typedef long int64_t, s64, __s64, intptr_t, intmax_t, ptrdiff_t, ssize_t, off_t, loff_t, time_t;
typedef long long longlong_t, offset_t, hrtime_t;
typedef unsigned char uint8_t, u8, __u8, uchar_t, u_char;
typedef unsigned short uint16_t, u16, __u16, ushort_t, ushort, u_short, umode_t, in_port_t;
typedef unsigned int uint32_t, u32, __u32, uint_t, uint, u_int, uid_t, gid_t, mode_t, dev_t;
typedef unsigned int ipaddr_t, in_addr_t, socklen_t, boolean_t;
typedef unsigned long uint64_t, u64, __u64, uintptr_t, uintmax_t, size_t, ulong_t, ulong, u_long;
typedef unsigned long long u_longlong_t;
typedef char *caddr_t;
typedef struct in6_addr in6_addr_t;
/* As user space passes them to system calls. */
typedef struct timespec { time_t tv_sec; long tv_nsec; } timespec_t;
struct timeval { time_t tv_sec; long tv_usec; };

extern unsigned long jiffies, jiffies_64, max_pfn;
extern struct task_struct init_task;
extern char linux_banner[];

inline int NULL = 0;

/* Ids are those of Sonde's pid namespace. A task outside it has 0. */
inline struct pid *__tracer_ids = ((struct task_struct *)__tracer)->thread_pid;
inline int __level = __is_in_first_namespace ? 0 : __tracer_ids->level;
inline pid_t __visible[struct pid *ids] =
	ids == NULL ? 0 :
	__is_in_first_namespace ? ids->numbers[0].nr :
	ids->level >= __level && ids->numbers[__level].ns == __tracer_ids->numbers[__level].ns ?
		ids->numbers[__level].nr : 0;
inline pid_t __pid_of[struct task_struct *task] = __visible(task->group_leader->thread_pid);

inline struct task_struct *curthread = (struct task_struct *)__task;
inline pid_t pid = __is_in_first_namespace ? __thread_ids >> 32 : __pid_of(curthread);
inline id_t tid = __is_in_first_namespace ? __thread_ids : __visible(curthread->thread_pid);
inline pid_t ppid = __pid_of(curthread->real_parent);
inline uid_t uid = __user_ids;
inline gid_t gid = __user_ids >> 32;
inline uint64_t walltimestamp = timestamp + __wall_clock_offset;
inline uint64_t vtimestamp = __vtimestamp(timestamp);
inline psetid_t pset = 0;
inline string zonename = "global";

inline int progenyof[pid_t ancestor] =
	__descends(__task, ancestor, (long)__tracer_ids->numbers[__level].ns,
		offsetof(struct task_struct, group_leader),
		offsetof(struct task_struct, real_parent),
		offsetof(struct task_struct, thread_pid),
		(long)&((struct pid *)0)->numbers[__level].nr,
		(long)&((struct pid *)0)->numbers[__level].ns);

inline string __path_from[struct vfsmount *mount, struct dentry *dentry, struct dentry *top] =
	__climb((long)dentry, (long)mount - offsetof(struct mount, mnt), (long)top,
		offsetof(struct dentry, d_parent) |
			(long)&((struct dentry *)0)->d_name.name << 16 |
			offsetof(struct mount, mnt_parent) << 32 |
			offsetof(struct mount, mnt_mountpoint) << 48,
		(long)&((struct mount *)0)->mnt.mnt_root);
inline struct dentry *__root = curthread->fs ? curthread->fs->root.dentry : NULL;
inline string d_path[struct path *path] = __path_from(path->mnt, path->dentry, __root);
inline string cwd = d_path(&curthread->fs->pwd);
inline string root = __path_from(curthread->fs->root.mnt, __root, NULL);

inline string __command_line[struct task_struct *task] =
	task->mm == NULL || task->mm != curthread->mm || task->mm->arg_end <= task->mm->arg_start ?
		stringof(task->comm) :
		__join_arguments(task->mm->arg_start, task->mm->arg_end - task->mm->arg_start - 1);

translator psinfo_t <struct task_struct *task> {
	pid_t pr_pid = __pid_of(task);
	pid_t pr_ppid = __pid_of(task->real_parent);
	pid_t pr_pgid = __visible(task->signal->pids[PIDTYPE_PGID]);
	pid_t pr_sid = __visible(task->signal->pids[PIDTYPE_SID]);
	uid_t pr_uid = task->real_cred->uid.val;
	uid_t pr_euid = task->real_cred->euid.val;
	gid_t pr_gid = task->real_cred->gid.val;
	gid_t pr_egid = task->real_cred->egid.val;
	int pr_nlwp = task->signal->nr_threads;
	uintptr_t pr_addr = (uintptr_t)task;
	string pr_fname = task->comm;
	string pr_psargs = __command_line(task);
	int pr_argc = task->mm && task->mm == curthread->mm ? *(int *)copyin(task->mm->start_stack, 4) : 0;
	uintptr_t pr_argv = task->mm ? task->mm->start_stack + 8 : 0;
	uint64_t pr_start = task->start_time + __wall_clock_offset;
};

translator lwpsinfo_t <struct task_struct *task> {
	id_t pr_lwpid = __visible(task->thread_pid);
	int pr_flag = task->flags;
	uintptr_t pr_addr = (uintptr_t)task;
	char pr_sname = task->__state == 0 ? 'R' : task->__state & 1 ? 'S' :
		task->__state & 2 ? 'D' : task->__state & 12 ? 'T' : 'Z';
	int pr_pri = task->prio;
	int pr_nice = task->static_prio - 120;
	processorid_t pr_onpro = task->thread_info.cpu;
	string pr_name = task->comm;
};

inline psinfo_t *curpsinfo = (psinfo_t *)curthread;
inline string execargs = curpsinfo->pr_psargs;
inline lwpsinfo_t *curlwpsinfo = (lwpsinfo_t *)curthread;

/* A pipe or a socket has no path, and reads as its kind. */
inline string __file_name[struct file *file] =
	file == NULL ? "<none>" :
	(file->f_path.mnt->mnt_sb->s_flags & 1 << 31) && file->f_path.dentry->d_op &&
			file->f_path.dentry->d_op->d_dname ?
		strjoin(strjoin("<", file->f_path.mnt->mnt_sb->s_type->name), ">") :
		d_path(&file->f_path);

translator fileinfo_t <struct file *file> {
	string fi_pathname = __file_name(file);
	string fi_name = basename(__file_name(file));
	string fi_dirname = file ? dirname(__file_name(file)) : "<none>";
	offset_t fi_offset = file ? file->f_pos : 0;
	string fi_fs = file ? stringof(file->f_path.mnt->mnt_sb->s_type->name) : "<none>";
	string fi_mount = file ? __path_from(file->f_path.mnt, file->f_path.mnt->mnt_root, __root) :
		"<none>";
	int fi_oflags = file ? file->f_flags : 0;
};

inline fileinfo_t fds[int fd] = (fileinfo_t)(
	curthread->files && fd >= 0 && fd < curthread->files->fdt->max_fds ?
		curthread->files->fdt->fd[fd] : NULL);

inline string __exec_path = copyinstr(arg0);
inline int __exit_code = curthread->signal->group_exit_code | curthread->exit_code;
inline int __exit_reason = __exit_code & 0x80 ? CLD_DUMPED : __exit_code & 0x7f ? CLD_KILLED : CLD_EXITED;

/* A request's operation is in its low byte. Only io:::done has its status, in arg3. */
translator bufinfo_t <struct request *request> {
	int b_flags = (request->cmd_flags & 0xff) == 0 ? B_READ : request->cmd_flags & 1 ? B_WRITE : 0;
	size_t b_bcount = request->__data_len;
	size_t b_bufsize = request->__data_len;
	caddr_t b_addr = (caddr_t)request;
	uint64_t b_blkno = request->__sector;
	uint64_t b_lblkno = request->__sector;
	int b_error = (uint8_t)arg3 ? EIO : 0;
	dev_t b_edev = request->q->disk->major << 20 | request->q->disk->first_minor;
};

translator devinfo_t <struct request *request> {
	int dev_major = request->q->disk->major;
	int dev_minor = request->q->disk->first_minor;
	int dev_instance = request->q->disk->first_minor;
	string dev_name = request->q->disk->disk_name;
	string dev_statname = request->q->disk->disk_name;
	string dev_pathname = strjoin("/dev/", request->q->disk->disk_name);
};

translator cpuinfo_t <int current> {
	processorid_t cpu_id = cpu;
	psetid_t cpu_pset = pset;
	chipid_t cpu_chip = chip;
	lgrp_id_t cpu_lgrp = lgrp;
};

inline cpuinfo_t *curcpu = (cpuinfo_t *)0;

inline uint16_t htons[uint16_t value] = value << 8 | value >> 8;
inline uint32_t htonl[uint32_t value] = (uint32_t)htons(value) << 16 | htons(value >> 16);
inline uint64_t htonll[uint64_t value] = (uint64_t)htonl(value) << 32 | htonl(value >> 32);
inline uint16_t ntohs[uint16_t value] = htons(value);
inline uint32_t ntohl[uint32_t value] = htonl(value);
inline uint64_t ntohll[uint64_t value] = htonll(value);
inline uint32_t getmajor[dev_t device] = device >> 20;
inline uint32_t getminor[dev_t device] = device & 0xfffff;

inline string __dotted[string rest, uint8_t byte] = strjoin(rest, strjoin(".", lltostr(byte)));
inline string __spell_ipv4[uint32_t address] =
	__dotted(__dotted(__dotted(lltostr(address & 0xff), address >> 8), address >> 16),
		address >> 24);
inline string __spell_halves[uint64_t first, uint64_t second] =
	first == 0 && second >> 32 == 0xffff ? strjoin("::ffff:", __spell_ipv4(htonl(second))) :
		__spell_ipv6(first, second);
inline string inet_ntoa[void *address] = __spell_ipv4(*(uint32_t *)address);
inline string inet_ntoa6[void *address] =
	__spell_halves(ntohll(((uint64_t *)address)[0]), ntohll(((uint64_t *)address)[1]));
inline string inet_ntop[int family, void *address] =
	family == AF_INET ? inet_ntoa(address) : family == AF_INET6 ? inet_ntoa6(address) : NULL;

inline string toupper[string text] = __shift_case(text, 'a', 'A' - 'a');
inline string tolower[string text] = __shift_case(text, 'A', 'a' - 'A');
inline string __from[string text, int start] = start < 0 ? NULL : substr(text, start);
inline string strstr[string text, string wanted] = __from(text, index(text, wanted));
inline string strchr[string text, char wanted] =
	__from(text, wanted ? index(text, __character(wanted)) : strlen(text));
inline string strrchr[string text, char wanted] = __from(text, rindex(text, __character(wanted)));

/* The low bits of an owner are flags. */
inline struct task_struct *mutex_owner[struct mutex *mutex] =
	(struct task_struct *)(mutex->owner.counter & ~7);
inline int mutex_owned[struct mutex *mutex] = mutex_owner(mutex) != NULL;
inline int mutex_type_adaptive[struct mutex *mutex] = 1;
inline int mutex_type_spin[struct mutex *mutex] = 0;
