#pragma D option quiet

union { uint64_t bits; double number; } both;

BEGIN
{
	printf("[%5d] [%-5d] [%05d] [%+d] [%*d] [%.3d]\n", 42, 42, -42, 42, -4, 1, 7);
	printf("%x %x %hhx %#o %u %d %p\n", -1, -1L, 0x1234, 8, (char)-1, 4000000000U, (void *)255);
	printf("[%6s] [%-6s] [%.2s] [%c] [%S] [%C] 100%%\n", "ab", "ab", "abc", 'x', "a\tb\"", 1);
	both.bits = 0x4009000000000000;
	printf("%.3f %g\n", both.number, both.number);
	printf("%Y\n", 86400 * 365 * 1000000000L);
	printf("%x %x %x\n", htons(0x1234), htonl(0x12345678), ntohll(0x0102030405060708));
	printf("%d %d %d %d\n", ENOENT, SIGKILL, O_CREAT, EWOULDBLOCK == EAGAIN);
	/* A signed product keeps its value until it is stored. */
	printf("%d %d %d\n", 6000000000 > 5 * 1000000000, 1 << 40, 19 % -5);
	exit(0);
}
