/* Functions that a careless probe would break or miscount. It loads each library that is named. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>

unsigned with_table(void);
unsigned with_false_note(void);
void starts_with_loop(int *count);
void starts_with_lock(int *count);
int jumps_on_condition(int value);

__asm__(".macro function name, code:vararg\n"
	".type \\name, @function\n"
	"\\name:\n"
	".irp line, \\code\n"
	"\\line\n"
	".endr\n"
	".size \\name, . - \\name\n"
	".endm\n"
	".text\n"
	"function with_table, \"mov 1f(%rip), %eax\", ret, \"1: .long 0x9090c390\"\n"
	"function with_false_note, \"mov $0x11909044, %eax\", ret\n"
	"function starts_with_loop, \"1: decl (%rdi)\", \"jg 1b\", ret\n"
	"function starts_with_lock, \"lock incl (%rdi)\", ret\n"
	"function jumps_on_condition, \"lea 1(%rdi), %ecx\", \"jrcxz with_table\", ret\n"
	".pushsection .note.stapsdt, \"\", @note\n"
	".balign 4\n"
	".long 8, 2f - 1f, 3\n"
	".asciz \"stapsdt\"\n"
	"1: .quad with_false_note + 2, 0, 0\n"
	".asciz \"awkward\", \"misplaced\", \"\"\n"
	"2: .balign 4\n"
	".popsection\n");

static volatile sig_atomic_t continued;

static void note_continuing(int number)
{
	continued = number;
}

int main(int argc, char **argv)
{
	int count = 3;

	signal(SIGCONT, note_continuing);
	starts_with_loop(&count);
	starts_with_lock(&count);
	jumps_on_condition(0);
	for (int i = 1; i < argc; i++)
		dlopen(argv[i], RTLD_NOW);
	printf("%x %x %d", with_table(), with_false_note(), continued);
	return 0;
}
