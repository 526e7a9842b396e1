#include "capture/accounting/cpu_account.h"

#include <math.h>

#include "model/not_sampled.h"

/* A recording begins and ends between two ticks, which alone can explain one period. */
#define FEWEST_PERIODS 2
#define STANDARD_ERRORS 3
/*
 * The recent totals are halved at this many periods, so that a long well-sampled interval cannot
 * hide a bad one. At half as many, three standard errors are already under the 5% that may be
 * missing.
 */
#define PERIODS_REMEMBERED 8000
#define MOST_SHORTFALLS 16384
#define MOST_COMMANDS 2048

void cpu_account_deinit(struct cpu_account *account)
{
	intern_table_deinit(&account->commands);
	vector_deinit(&account->shortfalls);
}

static struct command_time *command_named(struct cpu_account *account, const char *name)
{
	struct command_time key = { 0 };

	memcpy(key.name, name, strnlen(name, sizeof(key.name) - 1));
	uint32_t id = intern_table_add(&account->commands, &key, sizeof(key.name));

	return &account->commands.items[id];
}

void cpu_account_charge(struct cpu_account *account, const struct target_record *usage)
{
	account->charged.runtime += usage->gain.runtime;
	account->charged.run_delay += usage->gain.run_delay;
	if (!account->period || !usage->gain.runtime)
		return;
	struct command_time *command = command_named(account, usage->name);

	command->pid = !command->pid || command->pid == usage->pid ? usage->pid : -1;
	command->tid = !command->tid || command->tid == usage->tid ? usage->tid : -1;
	command->owed += (int64_t)usage->gain.runtime;
	account->lately_charged += usage->gain.runtime;
}

void cpu_account_add_sample(struct cpu_account *account, const char *command, uint64_t period)
{
	account->sampled += period;
	if (!account->period)
		return;
	command_named(account, command)->owed -= (int64_t)period;
	account->lately_sampled += period;
}

void cpu_account_add_skipped(struct cpu_account *account, uint64_t nanoseconds)
{
	account->missed.skipped += (int64_t)nanoseconds;
	account->lately_missed.skipped += (int64_t)nanoseconds;
}

void cpu_account_set_losses(struct cpu_account *account, uint64_t samples, uint64_t throttles,
			    int64_t passed_over)
{
	int64_t lost = (int64_t)(samples * account->period);

	account->lately_missed.lost += lost - account->missed.lost;
	account->missed.lost = lost;
	account->lately_missed.passed_over += passed_over - account->missed.passed_over;
	account->missed.passed_over = passed_over;
	account->lately_missed.throttles += throttles - account->missed.throttles;
	account->missed.throttles = throttles;
}

/* A nearly idle target may take days to be judged. Its rows then go to the latest polls. */
static void forget_oldest_shortfalls(struct cpu_account *account)
{
	struct shortfall *all = account->shortfalls.items;
	size_t dropped = account->shortfalls.count / 2;

	for (size_t i = 0; i < dropped; i++)
		account->commands.items[all[i].command].in_shortfalls -= all[i].amount;
	account->shortfalls.count -= dropped;
	memmove(all, all + dropped, account->shortfalls.count * sizeof(*all));
}

/* Returns what all commands owe together. */
static int64_t add_shortfalls(struct cpu_account *account, uint64_t time)
{
	int64_t owed = 0;

	if (account->shortfalls.count > MOST_SHORTFALLS)
		forget_oldest_shortfalls(account);
	vector_each(command, &account->commands) {
		uint64_t amount = (uint64_t)MAX(command->owed - command->owed_at_poll, 0);

		if (amount)
			vector_push(
				&account->shortfalls,
				{ time, amount, (uint32_t)(command - account->commands.items) });
		command->in_shortfalls += amount;
		command->owed_at_poll = command->owed;
		owed += command->owed;
	}
	return owed;
}

/* The shortfall's share of what its command owed at the last poll. */
static uint64_t weight_of(const struct cpu_account *account, const struct shortfall *shortfall)
{
	const struct command_time *command = &account->commands.items[shortfall->command];

	return (uint64_t)((__uint128_t)MAX(command->owed_at_poll, 0) * shortfall->amount /
			  command->in_shortfalls);
}

static void write_row(struct cpu_account *account, const struct shortfall *shortfall,
		      uint64_t count)
{
	struct command_time *command = &account->commands.items[shortfall->command];
	thread_id thread =
		profile_intern_thread(account->profile, command->pid, command->tid, command->name);
	struct sample row = not_sampled_row(account->profile, thread, shortfall->time, count,
					    count * account->period);

	account->sink.accept(account->sink.context, &row);
	account->not_sampled += row.period;
	command->owed -= (int64_t)row.period;
}

/* By chance some commands get too many samples, so the others owe more than `periods`. */
static bool write_rows(struct cpu_account *account, uint64_t periods)
{
	uint64_t whole = 0;
	uint64_t part = 0;
	uint64_t written = 0;

	vector_each(shortfall, &account->shortfalls)
		whole += weight_of(account, shortfall);
	if (!whole)
		return false;
	vector_each(shortfall, &account->shortfalls) {
		part += weight_of(account, shortfall);
		uint64_t count = (uint64_t)((__uint128_t)periods * part / whole) - written;

		if (count)
			write_row(account, shortfall, count);
		written += count;
	}
	account->shortfalls.count = 0;
	vector_each(command, &account->commands) {
		command->owed_at_poll = command->owed;
		command->in_shortfalls = 0;
	}
	return true;
}

static bool is_well_sampled(uint64_t charged, uint64_t sampled)
{
	return percent(sampled, charged) >= WELL_SAMPLED_PERCENT;
}

static bool falls_short_beyond_doubt(const struct cpu_account *account)
{
	double charged = (double)account->lately_charged;

	return !is_well_sampled(account->lately_charged, account->lately_sampled) &&
	       charged - (double)account->lately_sampled >
		       STANDARD_ERRORS * sqrt(charged * (double)account->period);
}

bool cpu_account_settle(struct cpu_account *account, uint64_t time, bool is_end)
{
	if (!account->period)
		return false;
	int64_t balance = add_shortfalls(account, time);
	uint64_t owed = (uint64_t)MAX(balance, 0);
	uint64_t periods = (owed + (is_end ? account->period / 2 : 0)) / account->period;
	bool is_due = is_end && !is_well_sampled(account->charged.runtime, account->sampled);
	bool wrote = owed >= (account->not_sampled ? 0 : FEWEST_PERIODS * account->period) &&
		     periods && (is_due || falls_short_beyond_doubt(account)) &&
		     write_rows(account, periods);

	if (account->lately_charged >= PERIODS_REMEMBERED * account->period) {
		account->lately_charged /= 2;
		account->lately_sampled /= 2;
		account->lately_missed.lost /= 2;
		account->lately_missed.skipped /= 2;
		account->lately_missed.passed_over /= 2;
		account->lately_missed.throttles /= 2;
		cpu_account_deinit(account);
	}
	return wrote;
}

/* The recent totals are kept, so rows are still written for a shortfall that continues. */
void cpu_account_limit_commands(struct cpu_account *account)
{
	if (account->commands.count > MOST_COMMANDS)
		cpu_account_deinit(account);
}
