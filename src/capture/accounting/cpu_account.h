/*
 * Reconciles the samples with the CPU time that the scheduler has charged to the target, for each
 * command name (comm), and writes the time that no sample covers as [not sampled] rows.
 *
 * Charged time less sampled time is what a command "owes". Samples also fall short by chance, so
 * rows are written only once the shortfall is statistically significant. Those rows are dated back
 * to the polls at which the shortfall arose, and later rows are written without delay.
 */
#pragma once

#include "base/intern_table.h"
#include "capture/bpf/targets_abi.h"
#include "model/profile.h"

/* Rows are written when the samples cover less than this share of the CPU time. */
#define WELL_SAMPLED_PERCENT 95

struct command_time {
	char name[SAMPLER_NAME_SIZE];
	/* The key ends here. */
	int32_t pid; /* 0 until the command is charged; -1 if it has several */
	int32_t tid;
	int64_t owed; /* charged, less samples and rows */
	int64_t owed_at_poll;
	uint64_t in_shortfalls;
};

/* The time that one command was charged and not sampled for, between two polls. */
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

/* All zeroes, plus the first three members, is an empty account. Times are nanoseconds. */
struct cpu_account {
	struct profile *profile;
	struct sample_sink sink;
	uint64_t period; /* of a sample; 0 if samples are not meant to cover all of the time */
	/* Since the start: */
	struct sched_times charged;
	uint64_t unwatched; /* the part of charged.runtime for which no run_delay is known */
	uint64_t sampled;
	uint64_t idle; /* sampled in idle CPUs, and not counted above */
	uint64_t not_sampled;
	struct missed_ticks missed;
	/* The same over the recent past, with exponential decay: */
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
/*
 * Writes the rows that are due, and returns whether there were any. Charges, samples and losses
 * must be up to date.
 */
bool cpu_account_settle(struct cpu_account *account, uint64_t time, bool is_end);
/* For an endless capture, after settling: if there are very many commands, forgets what they owe.
 */
void cpu_account_limit_commands(struct cpu_account *account);
