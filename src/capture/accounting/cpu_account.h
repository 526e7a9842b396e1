/*
 * Sets the samples against the CPU time that the kernel has charged to the target, by command, and
 * turns what they miss into [not sampled] rows.
 *
 * Samples fall short by chance too, so a shortfall is owed until it is beyond doubt. The rows then
 * go back to the surveys at which it arose, and further ones are written without delay.
 */
#pragma once

#include "base/intern_table.h"
#include "capture/bpf/targets_abi.h"
#include "model/profile.h"

/* Samples that cover less than this leave a row. */
#define WELL_SAMPLED_PERCENT 95

struct command_time {
	char name[SAMPLER_NAME_SIZE];
	/* The key ends here. */
	int32_t pid; /* 0 until it is charged; -1 if there are several */
	int32_t tid;
	int64_t owed; /* charged, less samples and rows */
	int64_t owed_at_poll;
	uint64_t in_shortfalls;
};

/* What one command came to owe between two surveys. */
struct shortfall {
	uint64_t time;
	uint64_t amount;
	uint32_t command;
};

/* The nanoseconds of ticks that no sample stands for. */
struct missed_ticks {
	int64_t lost;	     /* to full rings */
	int64_t skipped;     /* by late timers, where the kernel says so */
	int64_t passed_over; /* as in struct sampler_losses */
	uint64_t throttles;  /* a count, since what a rate that is too high costs is not known */
};

/* All zeroes, plus the first three members, has seen nothing. Times are nanoseconds. */
struct cpu_account {
	struct profile *profile;
	struct sample_sink sink;
	uint64_t period; /* of a sample; 0 if samples are not meant to cover all of the time */
	/* Since the start: */
	struct sched_times charged;
	uint64_t unwatched; /* the part of that runtime beside which no run_delay is known */
	uint64_t sampled;
	uint64_t idle; /* sampled in idle CPUs, and not counted above */
	uint64_t not_sampled;
	struct missed_ticks missed;
	/* With the past fading: */
	uint64_t lately_charged;
	uint64_t lately_sampled;
	struct missed_ticks lately_missed;
	INTERN_TABLE(struct command_time) commands;
	VECTOR(struct shortfall) shortfalls; /* since rows were last written */
};

void cpu_account_deinit(struct cpu_account *account);

void cpu_account_charge(struct cpu_account *account, const struct target_record *usage);
/* `command` is the kernel's name for the thread. */
void cpu_account_add_sample(struct cpu_account *account, const char *command, uint64_t period);
void cpu_account_add_skipped(struct cpu_account *account, uint64_t nanoseconds);
/* These are totals since the start. */
void cpu_account_set_losses(struct cpu_account *account, uint64_t samples, uint64_t throttles,
			    int64_t passed_over);
/* Call it once all of the above are up to date. Returns whether it wrote rows. */
bool cpu_account_settle(struct cpu_account *account, uint64_t time, bool is_end);
/* For an endless capture, after settling: if there are very many commands, forgets what they owe.
 */
void cpu_account_limit_commands(struct cpu_account *account);
