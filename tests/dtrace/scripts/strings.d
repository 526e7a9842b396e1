#pragma D option quiet
#pragma D option strsize=12

uint8_t address[4];

BEGIN
{
	printf("%s|%s\n", "a string that is too long", strjoin("0123456789", "abcdef"));
	printf("%s %s %s\n", toupper("a-z{"), tolower("A-Z["), "abcdef" + 2);
	printf("%s %s %d\n", strchr("a/b/c", '/'), strrchr("a/b/c", '/'), strstr("abc", "x") == NULL);
	printf("%s %s %s %d\n", lltostr(255, 16), lltostr(8, 8), lltostr(5, 2), strtoll(" -0x1fz", 16));
	printf("%s ", strtok("..a.bc,d", "."));
	printf("%s ", strtok(NULL, ".,"));
	printf("%s %d\n", strtok(NULL, ","), strtok(NULL, ",") == NULL);
	printf("%d %d %d %d\n", strtoll("0x1f", 0), strtoll("010", 0), !strstr("a", "b"), strchr("a", 'a') ? 2 : 3);
	word = "abc";
	printf("%c %d %d %d\n", word[1], word < "abd", word > "ab", sizeof(word));
	address[0] = 10;
	address[3] = 255;
	printf("%s %s\n", inet_ntoa(address), inet_ntop(AF_INET, address));
	exit(0);
}
