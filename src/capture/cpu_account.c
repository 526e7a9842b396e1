#include "capture/cpu_account.h"

#include <math.h>

#include "model/not_sampled.h"

/* Where a recording begins and ends between two ticks is worth one period. */
#define FEWEST_PERIODS 2
#define STANDARD_ERRORS 3
/* By so many periods, three standard errors are under the 5% that may be missing. Starting anew
 * then keeps a long good stretch from hiding a bad one. */
#define PERIODS_TO_JUDGE 4000

void cpu_account_deinit(struct cpu_account *account)
{
	table_deinit(&account->commands);
}

static struct command_time *command_named(struct cpu_account *account, const char *name)
{
	struct command_time key = { 0 };

	memcpy(key.name, name, strnlen(name, sizeof(key.name) - 1));
	uint32_t id = table_intern(&account->commands, &key, sizeof(key.name));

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
	command->charged += usage->gain.runtime;
}

void cpu_account_add_sample(struct cpu_account *account, const char *command, uint64_t period)
{
	account->sampled += period;
	if (account->period)
		command_named(account, command)->sampled += period;
}

static uint64_t shortfall_of(uint64_t charged, uint64_t sampled)
{
	return charged - MIN(charged, sampled);
}

/* By chance some commands get too many samples, so the others' shortfalls add up to too much. */
static void write_rows(struct cpu_account *account, uint64_t time, uint64_t shortfall)
{
	uint64_t periods = (shortfall + account->period / 2) / account->period;
	uint64_t whole = 0;
	uint64_t part = 0;
	uint64_t written = 0;

	vector_each(command, &account->commands)
		whole += shortfall_of(command->charged, command->sampled);
	vector_each(command, &account->commands) {
		part += shortfall_of(command->charged, command->sampled);
		uint64_t count =
			(uint64_t)(((__uint128_t)periods * part + whole / 2) / whole) - written;

		if (!count)
			continue;
		struct sample row =
			not_sampled_row(account->profile,
					profile_intern_thread(account->profile, command->pid,
							      command->tid, command->name),
					time, count, count * account->period);

		account->sink.accept(account->sink.context, &row);
		written += count;
	}
	account->not_sampled += written * account->period;
}

static bool is_well_sampled(uint64_t charged, uint64_t sampled)
{
	return percent(sampled, charged) >= WELL_SAMPLED_PERCENT;
}

bool cpu_account_settle(struct cpu_account *account, uint64_t time, bool is_end)
{
	uint64_t charged = 0;
	uint64_t sampled = 0;

	vector_each(command, &account->commands) {
		charged += command->charged;
		sampled += command->sampled;
	}
	uint64_t shortfall = shortfall_of(charged, sampled);
	double chance = STANDARD_ERRORS * sqrt((double)charged * (double)account->period);
	bool is_proven = !is_well_sampled(charged, sampled) && (double)shortfall > chance;
	bool is_due = is_end && !is_well_sampled(account->charged.runtime, account->sampled);
	bool writes =
		shortfall && shortfall >= FEWEST_PERIODS * account->period && (is_proven || is_due);

	if (writes)
		write_rows(account, time, shortfall);
	if (writes || charged >= PERIODS_TO_JUDGE * account->period)
		table_deinit(&account->commands);
	return writes;
}
