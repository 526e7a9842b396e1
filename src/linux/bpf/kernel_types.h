/* The members of the kernel's structures that Sonde's BPF programs read, for CO-RE relocation. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct mm_struct {
	unsigned long exec_vm;
	unsigned long start_stack;
};

struct vm_area_struct {
	unsigned long vm_end;
};

struct thread_struct {
	unsigned long fsbase;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

enum cgroup_subsys_id {
	perf_event_cgrp_id,
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct sched_info {
	unsigned long long run_delay;
};

struct cpumask {
	unsigned long bits[1];
};

struct cred {
	struct {
		__u32 val;
	} euid;
};

struct perf_event_pmu_context {
	unsigned int nr_cgroups;
};

struct rq {
	__u64 prev_steal_time_rq;
};

struct kvm_steal_time {
	__u64 steal;
};

struct hrtimer_clock_base {
	struct hrtimer_cpu_base *cpu_base;
};

struct hrtimer {
	__s64 _softexpires;
	struct hrtimer_clock_base *base;
};

struct hw_perf_event {
	struct hrtimer hrtimer;
};

struct perf_event {
	struct hw_perf_event hw;
};

/* What a program's struct bpf_perf_event_data really is. */
struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

struct task_struct {
	unsigned int __state; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
	unsigned int flags;
	int on_cpu;
	int wake_cpu;
	int exit_state;
	unsigned in_execve : 1;
	unsigned in_iowait : 1;
	int pid;
	int tgid;
	char comm[16];
	__u64 start_time;
	struct sched_entity se;
	struct sched_info sched_info;
	struct cpumask cpus_mask;
	const struct cred *real_cred;
	struct task_struct *real_parent;
	struct css_set *cgroups;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	struct thread_struct thread;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

/* In task_struct's flags: tasks that never run user code. */
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

/* In task_struct's state, which is 0 for a runnable task. */
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000

#define NET_RX_SOFTIRQ 3
