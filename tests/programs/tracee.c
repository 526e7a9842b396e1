/*
 * Takes the steps that its arguments name, in order. Each process prints "fired N" as it ends.
 * usage: tracee STEP...
 *
 *   fire=COUNT[,SIZE[,THREADS]]  each thread fires COUNT events, with texts of at least SIZE bytes
 *   { STEP... }                  a child takes these steps, while its parent goes on
 *   wait                         for the children, as every process does before it ends
 *   pause                        prints "paused", and waits for a byte of input or its end
 *   pid                          prints "pid N"
 *   exec, quit, die              goes on as a new program; calls _exit(); dies of SIGUSR1
 *   user=UID, chroot=FOLDER, file-limit=BYTES, no-descriptors, descriptors
 *   namespace=KIND               goes on as a child, in a new namespace
 *   memory=BYTES                 touches that much memory, and keeps it
 *   shared-memory=BYTES          the same, in a file in $SONDE_RUNTIME_DIR
 *   handler-fires                in the children of a later handler-forks
 *   handler-forks=WAY            fires while a signal handler forks by fork, _Fork or syscall
 *
 * An event's `who` is unique to its step and thread, and its text is the last SIZE + n % 26 letters
 * of a repeated alphabet. So a reader can tell a torn or repeated event.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sonde/trace.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define LETTER_COUNT 26
#define LONGEST_TEXT 4000
#define MOST_THREADS 100
#define MOST_DESCRIPTORS 32
#define FORK_COUNT 30
#define CHILD_EVENT_COUNT 3
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

/* The values of `who` in a child that a handler has forked. */
enum {
	IN_HANDLER = -1,
	AFTER_HANDLER = -2
};

SONDE_EVENT(app, step, SONDE_INFO, SONDE_INTEGER(long, who), SONDE_INTEGER(long, n),
	    SONDE_STRING(text));

struct burst {
	long who;
	long count;
	long size;
};

static char letters[LONGEST_TEXT + LETTER_COUNT + 1];
static char **next_step;
static long fired;

static const char *fork_way;
static bool handler_fires;
static volatile sig_atomic_t has_forked;
static volatile sig_atomic_t is_handler_s_child;

static void check(bool succeeded, const char *what)
{
	if (!succeeded)
		err(1, "%s", what);
}

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

/* It tells the steps apart, even across exec. */
static long steps_left(void)
{
	long count = 0;

	while (next_step[count])
		count++;
	return count;
}

static void fire(long who, long n, long size)
{
	errno = EDOM;
	SONDE_TRACE(app, step, who, n, letters + sizeof(letters) - 1 - size - n % LETTER_COUNT);
	check(errno == EDOM, "an event changed errno");
}

static void *fire_burst(void *argument)
{
	const struct burst *burst = argument;

	for (long n = 0; n < burst->count; n++)
		fire(burst->who, n, burst->size);
	return NULL;
}

static void fire_in_threads(const char *value)
{
	char *rest = NULL;
	long count = strtol(value, &rest, 10);
	long size = *rest ? strtol(rest + 1, &rest, 10) : 1;
	long thread_count = *rest ? number(rest + 1) : 1;
	struct burst bursts[MOST_THREADS];
	pthread_t threads[MOST_THREADS];

	if (size > LONGEST_TEXT || thread_count < 1 || thread_count > MOST_THREADS)
		errx(2, "fire=%s is out of range", value);
	for (long i = 0; i < thread_count; i++)
		bursts[i] = (struct burst){ steps_left() * MOST_THREADS + i, count, size };
	for (long i = 1; i < thread_count; i++)
		check(!pthread_create(&threads[i], NULL, fire_burst, &bursts[i]), "pthread_create");
	fire_burst(&bursts[0]);
	for (long i = 1; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	fired += count * thread_count;
}

static void await_children(const char *unused)
{
	int status;

	(void)unused;
	while (wait(&status) > 0) {
		if (status && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1))
			errx(1, "a child ended with the wait status %#x", status);
	}
}

static void report(void)
{
	await_children(NULL);
	printf("fired %ld\n", fired);
	fired = 0;
}

static void finish(const char *unused)
{
	(void)unused;
	report();
	exit(0);
}

static void quit(const char *unused)
{
	(void)unused;
	report();
	_exit(0);
}

/* The first process of a pid namespace is immune to the signal. */
static void die(const char *unused)
{
	(void)unused;
	report();
	raise(SIGUSR1);
	_exit(0);
}

static void exec_again(const char *unused)
{
	(void)unused;
	report();
	next_step[-1] = program_invocation_name;
	execv(program_invocation_name, next_step - 1);
	err(1, "exec");
}

static bool fork_as_child(void)
{
	pid_t child = fork();

	check(child >= 0, "fork");
	if (!child)
		fired = 0;
	return !child;
}

static void begin_child(const char *unused)
{
	(void)unused;
	if (fork_as_child())
		return;
	for (int depth = 1; depth && *next_step; next_step++)
		depth += !strcmp(*next_step, "{") - !strcmp(*next_step, "}");
}

static void enter_namespace(const char *kind)
{
	static const struct {
		const char *kind;
		int flag;
	} flags[] = {
		{ "cgroup", CLONE_NEWCGROUP }, { "ipc", CLONE_NEWIPC }, { "mount", CLONE_NEWNS },
		{ "net", CLONE_NEWNET },       { "pid", CLONE_NEWPID }, { "user", CLONE_NEWUSER },
	};
	size_t i = 0;

	while (strcmp(flags[i].kind, kind) != 0) {
		if (++i == COUNT_OF(flags))
			errx(2, "no namespace is called %s", kind);
	}
	/* A thread that has been joined may still be exiting, and unshare() refuses that. */
	if (!fork_as_child())
		finish(NULL);
	check(!unshare(flags[i].flag), "unshare");
	if (!fork_as_child())
		finish(NULL);
}

static void pause_for_input(const char *unused)
{
	char byte;

	(void)unused;
	puts("paused");
	check(read(STDIN_FILENO, &byte, 1) >= 0, "read");
}

static void print_pid(const char *unused)
{
	(void)unused;
	printf("pid %d\n", getpid());
}

static void become_user(const char *id)
{
	check(!setgid((gid_t)number(id)) && !setuid((uid_t)number(id)), "setuid");
}

static void change_root(const char *folder)
{
	check(!chroot(folder) && !chdir("/"), "chroot");
}

static void set_limit(int resource, rlim_t most)
{
	check(!setrlimit(resource, &(struct rlimit){ most, most }), "setrlimit");
}

static void limit_files(const char *size)
{
	set_limit(RLIMIT_FSIZE, (rlim_t)number(size));
}

static void use_up_descriptors(const char *unused)
{
	(void)unused;
	set_limit(RLIMIT_NOFILE, MOST_DESCRIPTORS);
	while (dup(STDIN_FILENO) >= 0)
		continue;
}

/* It closes the library's too, as a daemon would. */
static void free_descriptors(const char *unused)
{
	(void)unused;
	closefrom(STDERR_FILENO + 1);
}

static void touch(size_t size, int flags, int fd)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	check(memory != MAP_FAILED, "mmap");
	memset(memory, 1, size);
}

static void take_memory(const char *size)
{
	touch((size_t)number(size), MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static void take_shared_memory(const char *size)
{
	const char *folder = getenv("SONDE_RUNTIME_DIR");
	int fd = open(folder ? folder : "/dev/shm", O_RDWR | O_TMPFILE, 0600);

	check(fd >= 0 && !ftruncate(fd, number(size)), "shared memory");
	touch((size_t)number(size), MAP_SHARED, fd);
	close(fd);
}

static void let_handler_fire(const char *unused)
{
	(void)unused;
	handler_fires = true;
}

static void fork_in_handler(int signal_number)
{
	int earlier = errno;
	long child = !strcmp(fork_way, "fork")	  ? fork()
		     : !strcmp(fork_way, "_Fork") ? _Fork()
						  : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	(void)signal_number;
	if (child < 0)
		abort();
	if (!child && handler_fires)
		fire(IN_HANDLER, 0, 1);
	is_handler_s_child = !child;
	has_forked = true;
	errno = earlier;
}

/*
 * The loop is little but tracepoints, so most signals arrive inside one, and the child returns into
 * it. That event is its parent's, so the child does not count it.
 */
static void fire_while_handler_forks(const char *way)
{
	long who = steps_left() * MOST_THREADS;
	long n = 0;

	fork_way = way;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = fork_in_handler }, NULL);
	for (int i = 0; i < FORK_COUNT && !is_handler_s_child; i++) {
		await_children(NULL);
		has_forked = false;
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 10 + i }, NULL);
		while (!has_forked)
			fire(who, n++, 1);
	}
	fired += n;
	if (!is_handler_s_child)
		return;
	fire_burst(&(struct burst){ AFTER_HANDLER, CHILD_EVENT_COUNT, 1 });
	fired = CHILD_EVENT_COUNT + handler_fires;
	quit(NULL);
}

static const struct {
	const char *name;
	void (*take)(const char *value);
} steps[] = {
	{ "fire", fire_in_threads },
	{ "{", begin_child },
	{ "}", finish },
	{ "wait", await_children },
	{ "pause", pause_for_input },
	{ "pid", print_pid },
	{ "exec", exec_again },
	{ "quit", quit },
	{ "die", die },
	{ "user", become_user },
	{ "chroot", change_root },
	{ "file-limit", limit_files },
	{ "no-descriptors", use_up_descriptors },
	{ "descriptors", free_descriptors },
	{ "namespace", enter_namespace },
	{ "memory", take_memory },
	{ "shared-memory", take_shared_memory },
	{ "handler-fires", let_handler_fire },
	{ "handler-forks", fire_while_handler_forks },
};

static void take_step(char *value)
{
	const char *name = strsep(&value, "=");

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		if (!strcmp(steps[i].name, name)) {
			steps[i].take(value ? value : "");
			return;
		}
	}
	errx(2, "no step is called %s", name);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	for (size_t i = 0; i < sizeof(letters) - 1; i++)
		letters[sizeof(letters) - 2 - i] = (char)('z' - i % LETTER_COUNT);
	for (next_step = argv + 1; next_step < argv + argc;)
		take_step(*next_step++);
	finish(NULL);
}
