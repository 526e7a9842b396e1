/* Two threads that each spend their time in a system call and in a loop, under known callers. */
#include <pthread.h>
#include <sys/syscall.h>

#define KEPT __attribute__((noinline))
#define ROUNDS 20

static volatile long total;

/* With no wrapper from the C library, which keeps no frame pointers. */
KEPT static void in_kernel(void)
{
	char bytes[1 << 18];
	long result;

	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(SYS_getrandom), "D"(bytes), "S"(sizeof(bytes)), "d"(0)
			 : "rcx", "r11", "memory");
	total += result;
}

KEPT static void in_user(void)
{
	for (volatile int i = 0; i < 300000; i++)
		continue;
}

KEPT static void *work(void *result)
{
	for (int i = 0; i < ROUNDS; i++) {
		in_kernel();
		in_user();
	}
	return result;
}

int main(void)
{
	pthread_t other;

	if (pthread_create(&other, NULL, work, NULL))
		return 1;
	work(NULL);
	return pthread_join(other, NULL);
}
