/*
 * The built-in variables and constants that the compiler itself provides. The others are written in
 * D, in library/prelude.d.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/registers.h"
#include "base/text.h"
#include "dtrace/check/checker.h"
#include "linux/system.h"

#define EXECNAME_SIZE 16
#define HIGHEST_NAMED 255
/* glibc defines O_LARGEFILE as 0 for a 64-bit program, but the kernel's open files have it set. */
#define KERNEL_O_LARGEFILE 0100000

enum result {
	AN_INT,
	AN_UNSIGNED,
	A_LONG,
	AN_UNSIGNED_LONG,
	A_STRING,
};

static const struct variable {
	const char *name;
	enum d_builtin builtin;
	enum result result;
	uint64_t value;
} variables[] = {
	{ "timestamp", D_TIMESTAMP, AN_UNSIGNED_LONG, 0 },
	{ "errno", D_ERRNO, AN_INT, 0 },
	{ "execname", D_EXECNAME, A_STRING, 0 },
	{ "id", D_PROBE_ID, AN_UNSIGNED, 0 },
	{ "epid", D_CLAUSE_ID, AN_UNSIGNED, 0 },
	{ "cpu", D_HELPER, AN_INT, BPF_FUNC_get_smp_processor_id },
	{ "lgrp", D_HELPER, AN_INT, BPF_FUNC_get_numa_node_id },
	{ "chip", D_CHIP, AN_INT, 0 },
	{ "probeprov", D_PROBE_NAME, A_STRING, D_PROVIDER },
	{ "probemod", D_PROBE_NAME, A_STRING, D_MODULE },
	{ "probefunc", D_PROBE_NAME, A_STRING, D_FUNCTION_NAME },
	{ "probename", D_PROBE_NAME, A_STRING, D_PROBE },
	{ "stackdepth", D_STACK_DEPTH, AN_UNSIGNED, 0 },
	{ "ustackdepth", D_STACK_DEPTH, AN_UNSIGNED, BPF_F_USER_STACK },
	{ "caller", D_CALLER, AN_UNSIGNED_LONG, 0 },
	{ "ucaller", D_CALLER, AN_UNSIGNED_LONG, BPF_F_USER_STACK },
	{ "arg0", D_ARGUMENT, A_LONG, 0 },
	{ "arg1", D_ARGUMENT, A_LONG, 1 },
	{ "arg2", D_ARGUMENT, A_LONG, 2 },
	{ "arg3", D_ARGUMENT, A_LONG, 3 },
	{ "arg4", D_ARGUMENT, A_LONG, 4 },
	{ "arg5", D_ARGUMENT, A_LONG, 5 },
	{ "arg6", D_ARGUMENT, A_LONG, 6 },
	{ "arg7", D_ARGUMENT, A_LONG, 7 },
	{ "arg8", D_ARGUMENT, A_LONG, 8 },
	{ "arg9", D_ARGUMENT, A_LONG, 9 },
	{ "__task", D_HELPER, AN_UNSIGNED_LONG, BPF_FUNC_get_current_task },
	{ "__thread_ids", D_HELPER, AN_UNSIGNED_LONG, BPF_FUNC_get_current_pid_tgid },
	{ "__user_ids", D_HELPER, AN_UNSIGNED_LONG, BPF_FUNC_get_current_uid_gid },
	{ "__tracer", D_SHARED_WORD, AN_UNSIGNED_LONG, offsetof(struct d_shared, tracer_task) },
	{ "__wall_clock_offset", D_SHARED_WORD, AN_UNSIGNED_LONG,
	  offsetof(struct d_shared, wall_clock_offset) },
};

static const struct variable *find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		if (!strcmp(variables[i].name, name))
			return &variables[i];
	}
	return NULL;
}

bool d_is_builtin_variable(const char *name)
{
	return find(name) || TEXT_IS_ANY(name, "args", "uregs", "fds");
}

void d_offer_builtin_variables(struct d_guess *guess)
{
	for (size_t i = 0; i < COUNT_OF(variables) && *variables[i].name != '_'; i++)
		d_guess_offer(guess, variables[i].name);
}

static struct d_node *node_for(struct d_checker *checker, const char *at,
			       const struct variable *variable)
{
	struct d_script *script = checker->script;
	struct d_node *node = D_NODE(checker, D_BUILTIN, at, .operation = variable->builtin,
				     .value = variable->value, .type = script->types.string);

	if (variable->result != A_STRING)
		node->type = d_integer_type(
			script, variable->result < A_LONG ? sizeof(int) : sizeof(long),
			variable->result == AN_INT || variable->result == A_LONG);
	if (variable->builtin == D_EXECNAME)
		node->room = (uint32_t)MIN(EXECNAME_SIZE, node->type->size);
	if (variable->builtin == D_PROBE_NAME) {
		node->room = script->name_rooms[variable->value];
		script->used_names |= 1U << variable->value;
	}
	if (variable->builtin == D_ARGUMENT)
		script->used_arguments |= 1U << variable->value;
	checker->clause->reads_arguments |= variable->builtin == D_ARGUMENT;
	script->uses_errno |= variable->builtin == D_ERRNO;
	checker->clause->needs_context |=
		variable->builtin == D_STACK_DEPTH || variable->builtin == D_CALLER;
	return node;
}

struct d_node *d_builtin_variable(struct d_checker *checker, const char *at, const char *name)
{
	const struct variable *variable = find(name);

	if (checker->expansion.use && !strcmp(name, "__is_in_first_namespace"))
		return d_number(checker, at, D_INT(checker->script),
				system_is_in_first_pid_namespace());
	return variable && (*name != '_' || checker->expansion.use)
		       ? node_for(checker, at, variable)
		       : NULL;
}

int64_t d_check_subscript(struct d_checker *checker, const struct d_node *syntax, int64_t count)
{
	if (syntax->list.count > 1)
		d_fail(checker->script, syntax->at, "%s takes one index; drop the others",
		       syntax->left->text);
	return d_check_bounded(checker, syntax->list.items[0], "the index", 0, count - 1);
}

struct d_node *d_check_user_register(struct d_checker *checker, const struct d_node *syntax)
{
	uint64_t index = (uint64_t)d_check_subscript(checker, syntax, SAVED_REGISTER_COUNT);

	return D_NODE(checker, D_BUILTIN, syntax->at, .operation = D_REGISTER,
		      .value = index * sizeof(uint64_t), .type = D_ULONG(checker->script));
}

#define NAMED(constant)                                                                            \
	{                                                                                          \
#constant, constant                                                                \
	}

static const struct {
	const char *name;
	int64_t value;
} constants[] = {
	NAMED(O_ACCMODE),
	NAMED(O_RDONLY),
	NAMED(O_WRONLY),
	NAMED(O_RDWR),
	NAMED(O_APPEND),
	NAMED(O_ASYNC),
	NAMED(O_CLOEXEC),
	NAMED(O_CREAT),
	NAMED(O_DIRECT),
	NAMED(O_DIRECTORY),
	NAMED(O_DSYNC),
	NAMED(O_EXCL),
	NAMED(O_NDELAY),
	NAMED(O_NOATIME),
	NAMED(O_NOCTTY),
	NAMED(O_NOFOLLOW),
	NAMED(O_NONBLOCK),
	NAMED(O_PATH),
	NAMED(O_RSYNC),
	NAMED(O_SYNC),
	NAMED(O_TMPFILE),
	NAMED(O_TRUNC),
	{ "O_LARGEFILE", KERNEL_O_LARGEFILE },
	NAMED(AT_FDCWD),
	NAMED(SEEK_SET),
	NAMED(SEEK_CUR),
	NAMED(SEEK_END),
	NAMED(PROT_NONE),
	NAMED(PROT_READ),
	NAMED(PROT_WRITE),
	NAMED(PROT_EXEC),
	NAMED(MAP_SHARED),
	NAMED(MAP_PRIVATE),
	NAMED(MAP_FIXED),
	NAMED(MAP_ANONYMOUS),
	NAMED(AF_UNSPEC),
	NAMED(AF_UNIX),
	NAMED(AF_INET),
	NAMED(AF_INET6),
	NAMED(AF_NETLINK),
	NAMED(AF_PACKET),
	NAMED(SOCK_STREAM),
	NAMED(SOCK_DGRAM),
	NAMED(SOCK_RAW),
	NAMED(IPPROTO_IP),
	NAMED(IPPROTO_ICMP),
	NAMED(IPPROTO_TCP),
	NAMED(IPPROTO_UDP),
	NAMED(EWOULDBLOCK),
	NAMED(EDEADLOCK),
	NAMED(ENOTSUP),
	NAMED(SIGIO),
	NAMED(SIGIOT),
	NAMED(SIGCLD),
	NAMED(SIGCHLD),
	NAMED(SIGPOLL),
	NAMED(CLD_EXITED),
	NAMED(CLD_KILLED),
	NAMED(CLD_DUMPED),
	NAMED(CLD_TRAPPED),
	NAMED(CLD_STOPPED),
	NAMED(CLD_CONTINUED),
	/* As the kernel has them. */
	{ "SIGRTMIN", 32 },
	{ "SIGRTMAX", 64 },
	/* As DTrace has them. */
	{ "B_READ", 0x40 },
	{ "B_WRITE", 0x100 },
	{ "DTRACEFLT_UNKNOWN", 0 },
	{ "DTRACEFLT_BADADDR", D_FAULT_ADDRESS },
	{ "DTRACEFLT_BADALIGN", 2 },
	{ "DTRACEFLT_ILLOP", D_FAULT_OPERATION },
	{ "DTRACEFLT_DIVZERO", D_FAULT_DIVISION },
	{ "DTRACEFLT_NOSCRATCH", D_FAULT_SCRATCH },
	{ "DTRACEFLT_KPRIV", 6 },
	{ "DTRACEFLT_UPRIV", 7 },
	{ "DTRACEFLT_TUPOFLOW", 8 },
	{ "DTRACEFLT_BADSTACK", 9 },
	{ "DTRACEFLT_BADSIZE", 10 },
	{ "DTRACEFLT_BADINDEX", D_FAULT_INDEX },
};

bool d_builtin_constant(const char *name, int64_t *value)
{
	for (size_t i = 0; i < COUNT_OF(constants); i++) {
		*value = constants[i].value;
		if (!strcmp(constants[i].name, name))
			return true;
	}
	bool is_signal = text_starts_with(name, "SIG");

	for (int number = 1; (is_signal || *name == 'E') && number <= HIGHEST_NAMED; number++) {
		const char *known = is_signal ? sigabbrev_np(number) : strerrorname_np(number);

		*value = number;
		if (known && !strcmp(known, is_signal ? name + strlen("SIG") : name))
			return true;
	}
	*value = text_starts_with(name, "R_") ? saved_register_index(name + strlen("R_")) : -1;
	return *value >= 0;
}
