/* C's calling convention and the operands of AT&T syntax, for x86-64; see arch/operands.h. */
#include "arch/operands.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "arch/x86_64/kernel_layout.h"

#define AT(name) REGISTER_OFFSET(name)
#define LONGEST_NAME 4
#define LONGEST_OPERAND 64

static struct operand in_register(size_t offset)
{
	return (struct operand){ .kind = OPERAND_REGISTER, .base = (uint8_t)offset };
}

static const uint8_t c_registers[] = { AT(di), AT(si), AT(dx), AT(cx), AT(r8), AT(r9) };
const struct convention c_convention = { c_registers, .register_count = COUNT_OF(c_registers) };

struct operand operand_of_argument(const struct convention *convention, unsigned index)
{
	size_t count = convention->register_count;

	if (index < count)
		return in_register(convention->argument_registers[index]);
	/* Further arguments are on the stack, above the return address. */
	return (struct operand){ (int64_t)((1 + index - count) * sizeof(uint64_t)), OPERAND_MEMORY,
				 .base = AT(sp) };
}

struct operand operand_of_result(void)
{
	return in_register(AT(ax));
}

struct operand operand_of_stack_pointer(void)
{
	return in_register(AT(sp));
}

/* Steps over a name such as %eax. Returns its offset, or -1. */
static int take_register(const char **text)
{
	static const struct {
		const char *names;
		uint8_t offset;
	} registers[] = {
		{ " rax eax ax al ", AT(ax) },
		{ " rbx ebx bx bl ", AT(bx) },
		{ " rcx ecx cx cl ", AT(cx) },
		{ " rdx edx dx dl ", AT(dx) },
		{ " rsi esi si sil ", AT(si) },
		{ " rdi edi di dil ", AT(di) },
		{ " rbp ebp bp bpl ", AT(bp) },
		{ " rsp esp sp spl ", AT(sp) },
		{ " r8 r8d r8w r8b ", AT(r8) },
		{ " r9 r9d r9w r9b ", AT(r9) },
		{ " r10 r10d r10w r10b ", AT(r10) },
		{ " r11 r11d r11w r11b ", AT(r11) },
		{ " r12 r12d r12w r12b ", AT(r12) },
		{ " r13 r13d r13w r13b ", AT(r13) },
		{ " r14 r14d r14w r14b ", AT(r14) },
		{ " r15 r15d r15w r15b ", AT(r15) },
		{ " rip ", AT(ip) },
		{ " ah ", AT(ax) + 1 },
		{ " bh ", AT(bx) + 1 },
		{ " ch ", AT(cx) + 1 },
		{ " dh ", AT(dx) + 1 },
	};
	char word[LONGEST_NAME + 3] = " ";
	size_t length = 0;

	if (**text != '%')
		return -1;
	for (++*text; isalnum((unsigned char)**text) && length < LONGEST_NAME; ++*text)
		word[++length] = **text;
	word[length + 1] = ' ';
	for (size_t i = 0; i < COUNT_OF(registers); i++) {
		if (strstr(registers[i].names, word))
			return registers[i].offset;
	}
	return -1;
}

/* memory: (NUMBER | SYMBOL | '+')* '(' REGISTER (',' REGISTER (',' NUMBER)?)? ')' */
static bool parse_memory(const char *text, struct operand *operand, struct span *symbol)
{
	char *end;

	while (*text && *text != '(') {
		operand->value += strtoll(text, &end, 0);
		if (end == text && *text != '+')
			*symbol = (struct span){ (const uint8_t *)text,
						 1 + strcspn(text + 1, "+-(") };
		text = end != text ? end : text + (*text == '+' ? 1 : symbol->size);
	}
	text += *text == '(';
	int base = take_register(&text);
	int index = 0;

	if (*text == ',') {
		text++;
		index = take_register(&text);
		operand->scale = *text == ',' ? (uint8_t)strtoul(text + 1, NULL, 10) : 1;
	}
	operand->base = (uint8_t)base;
	operand->index = (uint8_t)index;
	return base >= 0 && index >= 0 && (base == AT(ip)) == (symbol->size > 0);
}

struct operand operand_parse(const char *text, struct span *symbol)
{
	const char *place = strchr(text, '@');
	long size = place ? strtol(text, NULL, 10) : (long)sizeof(uint64_t);
	struct operand operand = { .kind = OPERAND_UNKNOWN, .is_signed = size < 0 };

	*symbol = (struct span){ 0 };
	if (size < -8 || size > 8 || __builtin_popcountl((unsigned long)labs(size)) != 1)
		return operand;
	operand.unused_bits = (uint8_t)(64 - 8 * labs(size));
	text = place ? place + 1 : text;
	if (*text == '$' && (isdigit((unsigned char)text[1]) || text[1] == '-')) {
		operand.kind = OPERAND_CONSTANT;
		operand.value = (int64_t)strtoull(text + 1, NULL, 0);
	} else if (*text == '%') {
		int offset = take_register(&text);

		operand.base = (uint8_t)offset;
		operand.kind = offset < 0 || *text ? OPERAND_UNKNOWN : OPERAND_REGISTER;
	} else if (parse_memory(text, &operand, symbol)) {
		operand.kind = OPERAND_MEMORY;
	}
	return operand;
}

struct operand operand_of_jump(const char *text)
{
	char compact[LONGEST_OPERAND] = "";
	struct span symbol;

	for (size_t length = 0; *text && length + 1 < sizeof(compact); text++) {
		if (*text != '*' && *text != ' ')
			compact[length++] = *text;
	}
	struct operand operand = operand_parse(compact, &symbol);

	return symbol.size ? (struct operand){ .kind = OPERAND_UNKNOWN } : operand;
}
