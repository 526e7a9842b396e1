/*
 * Waits in known ways. Times are printed as "NAME MICROSECONDS".
 *
 * usage: sleepers reasons|stuck|distinct|lives|exec|hectic [ROUNDS]
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define PAUSE_MICROSECONDS 40000
#define PAGE_SIZE 4096
#define DISTINCT_STACKS 20000
#define PATH_BITS 15

static volatile long sink;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void spin(long microseconds)
{
	for (long end = now() + microseconds * 1000; now() < end;)
		sink++;
}

static pthread_t start(void *(*function)(void *), const void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, (void *)argument))
		abort();
	return thread;
}

static void *write_later(void *fd)
{
	usleep(PAUSE_MICROSECONDS);
	sink = write(*(int *)fd, &(long){ 1 }, sizeof(long));
	return NULL;
}

#define POLLER(name)                                                                               \
	KEEP static void name(int fd)                                                              \
	{                                                                                          \
		sink = poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1,                     \
			    fd < 0 ? PAUSE_MICROSECONDS / 1000 : -1);                              \
	}

POLLER(poll_socket)
POLLER(poll_pipe)
POLLER(poll_counter)
POLLER(poll_nothing)

KEEP static void receive(int fd)
{
	sink = read(fd, &(long){ 0 }, sizeof(long));
}

static void wait_for_writer(void (*wait)(int), const int ends[2])
{
	pthread_t writer = start(write_later, &ends[1]);

	wait(ends[0]);
	pthread_join(writer, NULL);
}

static void wait_on_descriptors(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	int ends[2] = { -1, socket(AF_INET, SOCK_STREAM, 0) };

	if (bind(listener, (void *)&address, sizeof(address)) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) }) ||
	    connect(ends[1], (void *)&address, sizeof(address)))
		abort();
	ends[0] = accept(listener, NULL, NULL);
	wait_for_writer(receive, ends);
	wait_for_writer(poll_socket, ends);
	sink = pipe(ends);
	wait_for_writer(poll_pipe, ends);
	ends[0] = ends[1] = eventfd(0, 0);
	wait_for_writer(poll_counter, ends);
	/* Only its waker tells this reason, and a kernel may leave one wake-up out. */
	for (int i = 0; i < 3; i++)
		poll_nothing(-1);
}

KEEP static void await_child(pid_t child)
{
	sink = waitpid(child, NULL, 0);
}

KEEP static void stop_self(void)
{
	sink = raise(SIGSTOP);
}

static void wait_with_child(void)
{
	pid_t child = fork();

	if (!child) {
		usleep(3 * PAUSE_MICROSECONDS);
		kill(getppid(), SIGCONT);
		usleep(PAUSE_MICROSECONDS);
		_exit(0);
	}
	stop_self();
	await_child(child);
}

static void *close_later(void *fd)
{
	usleep(PAUSE_MICROSECONDS);
	close(*(int *)fd);
	return NULL;
}

KEEP static void touch_page(const volatile char *page)
{
	sink = (unsigned char)*page;
}

static void wait_for_page(void)
{
	int fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
	char *page = mmap(NULL, PAGE_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API });
	ioctl(fd, UFFDIO_REGISTER,
	      &(struct uffdio_register){
		      { (size_t)page, PAGE_SIZE }, UFFDIO_REGISTER_MODE_MISSING, 0 });
	pthread_t closer = start(close_later, &fd);

	touch_page(page);
	pthread_join(closer, NULL);
}

KEEP static void write_through(void)
{
	int fd = open("written", O_WRONLY | O_CREAT | O_SYNC, 0600);

	for (int i = 0; i < 5; i++)
		sink = write(fd, "data", 4);
}

KEEP static void *compete(void *unused)
{
	spin(3L * PAUSE_MICROSECONDS);
	sink++;
	return unused;
}

static void stay_on_this_cpu(void)
{
	cpu_set_t one = { 0 };

	CPU_SET((size_t)sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static void reasons(void)
{
	wait_on_descriptors();
	wait_with_child();
	wait_for_page();
	write_through();
	stay_on_this_cpu();
	pthread_t rival = start(compete, NULL);

	compete(NULL);
	pthread_join(rival, NULL);
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

KEEP static void *deadlock(void *unused)
{
	prctl(PR_SET_NAME, "stuck");
	sink = pthread_mutex_lock(&held);
	return unused;
}

KEEP static void *await_work(void *unused)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t work = PTHREAD_COND_INITIALIZER;

	prctl(PR_SET_NAME, "pool");
	pthread_mutex_lock(&lock);
	sink = pthread_cond_wait(&work, &lock); /* NOLINT(bugprone-spuriously-wake-up-functions) */
	return unused;
}

static void stuck(void)
{
	pthread_mutex_lock(&held);
	start(deadlock, NULL);
	for (int i = 0; i < 3; i++)
		start(await_work, NULL);
	usleep(PAUSE_MICROSECONDS);
	puts("ready");
	fflush(stdout);
	while (sink >= 0) {
		spin(1000);
		usleep(9000);
	}
}

static long times_blocked(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

static inline void branch(unsigned path, int depth);

KEEP static void left(unsigned path, int depth)
{
	branch(path, depth);
	sink++;
}

KEEP static void right(unsigned path, int depth)
{
	branch(path, depth);
	sink--;
}

__attribute__((always_inline)) static inline void branch(unsigned path, int depth)
{
	if (depth) {
		(path & 1 ? right : left)(path >> 1, depth - 1);
		return;
	}
	/* So short a sleep may be over before it has begun. */
	for (long before = times_blocked(); times_blocked() == before;)
		usleep(20);
}

static void *live(void *name)
{
	long began = now();
	int turn = ((const char *)name)[1] - '0';

	prctl(PR_SET_NAME, name);
	while (now() - began < (turn + 3) * 150000000L) {
		spin(turn * turn * 30L);
		usleep((3 - turn) * 200);
	}
	printf("%s %ld\n", (const char *)name, (now() - began) / 1000);
	return NULL;
}

static void lives(void)
{
	pthread_t threads[] = { start(live, "t0"), start(live, "t1"), start(live, "t2"),
				start(live, "t3") };

	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static int questions[2];
static int answers[2];

static void *answer(void *unused)
{
	for (long delay; read(questions[0], &delay, sizeof(delay)) > 0;) {
		spin(delay);
		sink = write(answers[1], &delay, sizeof(delay));
	}
	return unused;
}

#define ASKER(name, delay)                                                                         \
	KEEP static long name(void)                                                                \
	{                                                                                          \
		long began = now();                                                                \
                                                                                                   \
		sink = write(questions[1], &(long){ delay }, sizeof(long));                        \
		sink = read(answers[0], &(long){ 0 }, sizeof(long));                               \
		return now() - began;                                                              \
	}

ASKER(ask_easy, 15)
ASKER(ask_hard, 60)
ASKER(ask_rare, 20000)

static void hectic(long rounds)
{
	long began = now();
	long totals[3] = { 0 };

	stay_on_this_cpu();
	if (pipe(questions) || pipe(answers))
		abort();
	start(answer, NULL);
	for (long round = 1; round <= rounds; round++) {
		totals[0] += ask_easy();
		totals[1] += ask_hard();
		totals[2] += round % (rounds / 5) ? 0 : ask_rare();
	}
	printf("ask_easy %ld\nask_hard %ld\nask_rare %ld\nlife %ld\n", totals[0] / 1000,
	       totals[1] / 1000, totals[2] / 1000, (now() - began) / 1000);
}

static void *replace_process(void *unused)
{
	usleep(3 * PAUSE_MICROSECONDS);
	execlp("sleep", "sleep", "0.2", NULL);
	return unused;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "reasons"))
		reasons();
	if (!strcmp(mode, "stuck"))
		stuck();
	for (unsigned path = 0; !strcmp(mode, "distinct") && path < DISTINCT_STACKS; path++)
		branch(path, PATH_BITS);
	if (!strcmp(mode, "exec"))
		pthread_join(start(replace_process, NULL), NULL);
	if (!strcmp(mode, "lives"))
		lives();
	if (!strcmp(mode, "hectic") && argc > 2)
		hectic(strtol(argv[2], NULL, 10));
	return 0;
}
