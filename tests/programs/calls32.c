/*
 * Makes known system calls: five writes of 3 bytes and a getpid(), by the 32-bit numbers, which a
 * 64-bit build passes to int 0x80. Then it returns from a signal handler, and execs its arguments
 * by execveat().
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WRITE_32 4
#define GETPID_32 20
#define UNUSED_NUMBER 9999

static long call_32(long number, long first, const void *second, long third)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third)
			 : "memory");
	return number;
}

static void handle(int signal)
{
	(void)signal;
}

int main(int argc, char **argv)
{
	int fd = dup2(open("/dev/null", O_WRONLY), 7);

	for (int i = 0; i < 5; i++)
		call_32(WRITE_32, fd, "abc", 3);
	call_32(GETPID_32, 0, NULL, 0);
	syscall(SYS_write, fd, "abcd", 4);
	syscall(UNUSED_NUMBER);
	signal(SIGUSR1, handle);
	raise(SIGUSR1);
	return argc > 1 && syscall(SYS_execveat, AT_FDCWD, argv[1], argv + 1, environ, 0);
}
