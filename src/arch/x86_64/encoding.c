#include "arch/x86_64/encoding.h"

#define LONGEST_INSTRUCTION 15

/*
 * What follows each opcode, in rows of 16:
 *   .  nothing    m  ModRM          b  imm8      B  ModRM, imm8     w  imm16    e  imm16, imm8
 *   j  rel32      z  imm16 or 32    o  moffs     Z  ModRM, imm16 or 32          v  imm16 to 64
 *   g  ModRM, and an immediate for `test`        p  it is a prefix
 *   x  invalid    3  nothing, and invalid in 64-bit code
 */
/* clang-format off */
static const char operand_forms[2][257] = {
	"mmmmbz33mmmmbz3." "mmmmbz33mmmmbz33" "mmmmbzp3mmmmbzp3" "mmmmbzp3mmmmbzp3"
	"................" "................" "33mmppppzZbB...." "bbbbbbbbbbbbbbbb"
	"BZBBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.mmBZe.w..b3." "mmmmxxx.mmmmmmmm" "bbbbbbbbjjxb...." "p.pp..gg......mm",

	"mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmxxmmmm"
	"jjjjjjjjjjjjjjjj" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm",
};
/* clang-format on */

static void read_prefixes(struct cursor *code, struct encoding *encoding)
{
	for (;;) {
		uint8_t byte = encoding->opcode = cursor_u8(code);

		if (encoding->is_64_bit && (byte & 0xf0) == REX) {
			encoding->rex = byte;
			continue;
		}
		if (operand_forms[MAP_PRIMARY][byte] != 'p')
			return;
		encoding->rex = 0;
		encoding->has_short_operand |= byte == PREFIX_OPERAND_SIZE;
		encoding->has_short_address |= byte == PREFIX_ADDRESS_SIZE;
		encoding->has_segment |= byte == 0x64 || byte == 0x65;
		if (byte == PREFIX_REP || byte == PREFIX_REPNE)
			encoding->repeat = byte;
	}
}

/* The VEX, EVEX and XOP prefixes are also opcodes, told apart by an invalid ModRM byte. */
static bool begins_vex(const struct encoding *encoding, uint8_t next)
{
	if (encoding->opcode == PREFIX_XOP)
		return (next & 0x1f) >= MAP_XOP8;
	return (encoding->opcode == PREFIX_VEX2 || encoding->opcode == PREFIX_VEX3 ||
		encoding->opcode == PREFIX_EVEX) &&
	       (encoding->is_64_bit || next >> 6 == 3);
}

static void read_vex(struct cursor *code, struct encoding *encoding)
{
	static const uint8_t repeats[] = { 0, 0, PREFIX_REP, PREFIX_REPNE };
	uint8_t prefix = encoding->opcode;
	uint8_t first = cursor_u8(code);
	uint8_t last = prefix == PREFIX_VEX2 ? first : cursor_u8(code);

	encoding->is_vex = true;
	encoding->rex = REX | ((first >> 5 ^ 7) & (prefix == PREFIX_VEX2 ? REX_R : 7));
	encoding->map = prefix == PREFIX_VEX2 ? MAP_0F : first & (prefix == PREFIX_EVEX ? 7 : 0x1f);
	encoding->vvvv = (last >> 3 & 15) ^ 15;
	encoding->repeat = repeats[last & 3];
	if (prefix == PREFIX_EVEX)
		cursor_u8(code);
	encoding->opcode = cursor_u8(code);
}

static void read_opcode(struct cursor *code, struct encoding *encoding)
{
	read_prefixes(code, encoding);
	if (code->left && begins_vex(encoding, *code->next)) {
		read_vex(code, encoding);
	} else if (encoding->opcode == 0x0f) {
		encoding->map = MAP_0F;
		encoding->opcode = cursor_u8(code);
		if (encoding->opcode == 0x38 || encoding->opcode == 0x3a) {
			encoding->map = encoding->opcode == 0x38 ? MAP_0F38 : MAP_0F3A;
			encoding->opcode = cursor_u8(code);
		}
	}
}

static char operand_form(const struct encoding *encoding)
{
	const uint8_t vzeroupper = 0x77;

	if (encoding->map <= MAP_0F && !encoding->is_vex)
		return operand_forms[encoding->map][encoding->opcode];
	switch (encoding->map) {
	case MAP_0F:
		if (encoding->opcode == vzeroupper)
			return '.';
		return operand_forms[MAP_0F][encoding->opcode] == 'B' ? 'B' : 'm';
	case MAP_0F3A:
	case MAP_XOP8:
		return 'B';
	case MAP_XOPA:
		return 'Z';
	default:
		return encoding->map == MAP_PRIMARY || encoding->map > MAP_XOPA ? 'x' : 'm';
	}
}

static void read_modrm(struct cursor *code, struct encoding *encoding)
{
	uint8_t modrm = cursor_u8(code);
	unsigned mode = modrm >> 6;
	bool has_sib = (modrm & 7) == RSP;

	encoding->extension = modrm >> 3 & 7;
	encoding->reg = extended(encoding, modrm >> 3, REX_R);
	if (mode == 3) {
		encoding->rm = extended(encoding, modrm, REX_B);
		return;
	}
	if (encoding->has_short_address && !encoding->is_64_bit) {
		cursor_bytes(code, !mode && (modrm & 7) == RSI ? sizeof(int16_t) : mode);
		return;
	}
	uint8_t sib = has_sib ? cursor_u8(code) : modrm;
	bool has_index = has_sib && extended(encoding, sib >> 3, REX_X) != RSP;
	bool has_base = mode || (sib & 7) != RBP;

	if (mode == 1)
		encoding->displacement = (int32_t)cursor_signed(code, sizeof(int8_t));
	else if (mode == 2 || !has_base)
		encoding->displacement = (int32_t)cursor_signed(code, sizeof(int32_t));
	encoding->is_global = !has_base && !has_sib;
	if (has_base && !has_index && !encoding->has_segment && !encoding->has_short_address)
		encoding->base = extended(encoding, sib, REX_B);
}

static size_t immediate_size(const struct encoding *encoding, char form)
{
	bool is_wide = encoding->rex & REX_W;
	size_t usual = encoding->has_short_operand && !is_wide ? sizeof(int16_t) : sizeof(int32_t);

	switch (form) {
	case 'b':
	case 'B':
		return sizeof(int8_t);
	case 'w':
		return sizeof(int16_t);
	case 'e':
		return sizeof(int16_t) + sizeof(int8_t);
	case 'j':
		return sizeof(int32_t);
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return is_wide ? sizeof(int64_t) : usual;
	case 'o':
		return sizeof(int32_t) << encoding->is_64_bit >> encoding->has_short_address;
	case 'g':
		if (encoding->extension > 1)
			return 0;
		return encoding->opcode & 1 ? usual : sizeof(int8_t);
	default:
		return 0;
	}
}

static bool read_operands(struct cursor *code, struct encoding *encoding)
{
	char form = operand_form(encoding);

	if (form == 'm' || form == 'B' || form == 'Z' || form == 'g')
		read_modrm(code, encoding);
	size_t size = immediate_size(encoding, form);

	if (size)
		encoding->immediate = cursor_signed(code, size);
	return !code->failed && form != 'x' && (form != '3' || !encoding->is_64_bit);
}

size_t encoding_read(struct encoding *encoding, const struct abi *abi, struct code_point point)
{
	struct cursor code = cursor_at(point.code, point.offset);
	size_t available = code.left = MIN(code.left, LONGEST_INSTRUCTION);

	*encoding = (struct encoding){ .is_64_bit = abi->word_size == sizeof(uint64_t),
				       .rm = NO_REGISTER,
				       .base = NO_REGISTER };
	read_opcode(&code, encoding);
	return read_operands(&code, encoding) ? available - code.left : 0;
}
