/*
 * Capstone, which prints the instructions for `annotate`, does not serve here. Version 4 lacks much
 * of AVX-512, which is just what hand-written kernels use, and it formats the text of all that it
 * decodes. Unwinding needs only an instruction's length and the general registers that it writes,
 * and the opcode maps (Intel's manual, volume 2, appendix A) give both in a few tables.
 */
#include "arch/decoder.h"

#include "arch/x86_64/encoding.h"

/*
 * The general registers that each opcode writes. A capital letter is the same for a byte operand.
 *   r  ModRM's reg    m  ModRM's r/m    x  both    o  the one in the opcode    y  that and rax
 *   a  rax    d  rax, rdx    w  r/m, rax, rdx    q  rax, rcx, rdx    u  those and rbx
 *   c  rcx    s  rax, rcx, rsi, rdi    v  VEX's vvvv    t  that and reg
 */
/* clang-format off */
static const char written_forms[2][257] = {
	"MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa.........."
	"................" "................" "...r.....r.rssss" "................"
	"Mm.m..XxMmRrmr.m" "yyyyyyyyad.....a" "aa..ssss..ssssss" "OOOOOOOOoooooooo"
	"Mm....Mm........" "MmMm...a.......a" "ccc.aa......aa.." "......Mm......Mm",

	"mqrr............" "................" "mm..........rr.." ".ddd............"
	"rrrrrrrrrrrrrrrr" "r..............." "................" "..............m."
	"................" "MMMMMMMMMMMMMMMM" "..u.mm.....mmmmr" "Ww.m..rrr.mmrrrr"
	"Xx...r.woooooooo" ".......r........" "................" "................",
};
/* clang-format on */

static const uint8_t dwarf_numbers[GENERAL_REGISTER_COUNT] = { 0, 2, 1,	 3,  7,	 6,  4,	 5,
							       8, 9, 10, 11, 12, 13, 14, 15 };

static char written_in_primary_map(const struct encoding *encoding)
{
	const unsigned compare = 7;
	const unsigned first_unary = 2;
	const unsigned first_multiply = 4;

	if ((encoding->opcode & 0xfc) == 0x80 && encoding->extension == compare)
		return '.';
	if ((encoding->opcode & 0xfe) == 0xf6 && encoding->extension < first_unary)
		return '.';
	if ((encoding->opcode & 0xfe) == 0xf6 && encoding->extension >= first_multiply)
		return 'd';
	return written_forms[MAP_PRIMARY][encoding->opcode];
}

static char written_in_0f_map(const struct encoding *encoding)
{
	const unsigned bit_test = 4;

	switch (encoding->opcode) {
	case 0x1e: /* rdssp, among hints such as endbr64 */
		return encoding->repeat && encoding->extension == 1 ? 'm' : '.';
	case 0x2c: /* conversions to an integer */
	case 0x2d:
	case 0x78:
	case 0x79:
		return encoding->repeat ? 'r' : '.';
	case 0x7e: /* movd, or movq between vector registers */
		return encoding->repeat ? '.' : 'm';
	case 0x40 ... 0x4f: /* with VEX, these are operations on masks */
	case 0x90 ... 0x9f:
		if (encoding->is_vex)
			return encoding->opcode == 0x93 ? 'r' : '.';
		break;
	case 0xba:
		return encoding->extension == bit_test ? '.' : 'm';
	default:
		break;
	}
	return written_forms[MAP_0F][encoding->opcode];
}

static char written_form(const struct encoding *encoding)
{
	if (encoding->map == MAP_PRIMARY)
		return written_in_primary_map(encoding);
	if (encoding->map == MAP_0F || encoding->map == MAP_FP16)
		return written_in_0f_map(encoding);
	switch (encoding->map << 8 | encoding->opcode) {
	case 0x2f0: /* movbe, crc32, and BMI */
	case 0x2f2:
	case 0x2f5:
	case 0x2f7:
	case 0x3f0:
	case 0xa10:
		return 'r';
	case 0x2f1:
		return encoding->repeat ? 'r' : '.';
	case 0x2f3:
	case 0x901:
	case 0x902:
		return 'v';
	case 0x2f6: /* mulx, or adcx and adox */
		return encoding->is_vex ? 't' : 'r';
	case 0x314 ... 0x317: /* pextr */
		return 'm';
	case 0x361: /* pcmpestri and pcmpistri */
	case 0x363:
		return 'c';
	default:
		return '.';
	}
}

static unsigned bit(uint8_t number)
{
	return number == NO_REGISTER ? 0 : 1U << number;
}

/* Without REX, the byte registers from 4 on are ah, ch, dh and bh. */
static unsigned byte_bit(const struct encoding *encoding, uint8_t number)
{
	return bit(number == NO_REGISTER || encoding->rex ? number : number & 3);
}

static unsigned written_registers(const struct encoding *encoding)
{
	uint8_t in_opcode = extended(encoding, encoding->opcode, REX_B);

	switch (written_form(encoding)) {
	case 'r':
		return bit(encoding->reg);
	case 'R':
		return byte_bit(encoding, encoding->reg);
	case 'm':
		return bit(encoding->rm);
	case 'M':
		return byte_bit(encoding, encoding->rm);
	case 'x':
		return bit(encoding->reg) | bit(encoding->rm);
	case 'X':
		return byte_bit(encoding, encoding->reg) | byte_bit(encoding, encoding->rm);
	case 'o':
		return bit(in_opcode);
	case 'O':
		return byte_bit(encoding, in_opcode);
	case 'y':
		return bit(in_opcode) | bit(RAX);
	case 'a':
		return bit(RAX);
	case 'c':
		return bit(RCX);
	case 'd':
		return bit(RAX) | bit(RDX);
	case 'w':
		return bit(encoding->rm) | bit(RAX) | bit(RDX);
	case 'W':
		return byte_bit(encoding, encoding->rm) | bit(RAX);
	case 'q':
		return bit(RAX) | bit(RCX) | bit(RDX);
	case 'u':
		return bit(RAX) | bit(RCX) | bit(RDX) | bit(RBX);
	case 's':
		return bit(RAX) | bit(RCX) | bit(RSI) | bit(RDI);
	case 'v':
		return bit(encoding->vvvv);
	case 't':
		return bit(encoding->vvvv) | bit(encoding->reg);
	default:
		return 0;
	}
}

static void set_move(struct operation *operation, enum operation_kind kind, uint8_t destination,
		     uint8_t source, int64_t constant)
{
	operation->kind = kind;
	operation->destination = destination;
	operation->source = source;
	operation->constant = (int32_t)constant;
	operation->clobbered = 0;
}

static void classify_wide_move(const struct encoding *encoding, struct operation *operation)
{
	const unsigned add = 0;
	const unsigned subtract = 5;
	uint8_t opcode = encoding->opcode;
	uint8_t rm = encoding->rm;
	bool has_base = encoding->base != NO_REGISTER;

	if (opcode == 0x89 && rm != NO_REGISTER)
		set_move(operation, OPERATION_COPY, rm, encoding->reg, 0);
	else if (opcode == 0x89 && has_base)
		set_move(operation, OPERATION_STORE, encoding->base, encoding->reg,
			 encoding->displacement);
	else if (opcode == 0x8b && rm != NO_REGISTER)
		set_move(operation, OPERATION_COPY, encoding->reg, rm, 0);
	else if ((opcode == 0x8b || opcode == 0x8d) && has_base)
		set_move(operation, opcode == 0x8b ? OPERATION_LOAD : OPERATION_COPY, encoding->reg,
			 encoding->base, encoding->displacement);
	else if ((opcode == 0x81 || opcode == 0x83) && rm != NO_REGISTER &&
		 encoding->immediate != INT32_MIN &&
		 (encoding->extension == add || encoding->extension == subtract))
		set_move(operation, OPERATION_COPY, rm, rm,
			 encoding->extension == add ? encoding->immediate : -encoding->immediate);
	else if (opcode == 0x05 || (opcode == 0x2d && encoding->immediate != INT32_MIN))
		set_move(operation, OPERATION_COPY, RAX, RAX,
			 opcode == 0x05 ? encoding->immediate : -encoding->immediate);
}

static void classify_move(const struct encoding *encoding, struct operation *operation)
{
	const unsigned push = 6;
	uint8_t in_opcode = extended(encoding, encoding->opcode, REX_B);

	switch (encoding->opcode) {
	case 0x50 ... 0x57:
		set_move(operation, OPERATION_PUSH, NO_REGISTER, in_opcode, 0);
		break;
	case 0x58 ... 0x5f:
		set_move(operation, OPERATION_POP, in_opcode, NO_REGISTER, 0);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
	case 0xff:
		if (encoding->opcode != 0xff || encoding->extension == push)
			set_move(operation, OPERATION_PUSH, NO_REGISTER, encoding->rm, 0);
		break;
	case 0x8f:
	case 0x9d:
		set_move(operation, OPERATION_POP, encoding->rm, NO_REGISTER, 0);
		break;
	case 0xb8 ... 0xbf:
		if (!encoding->has_short_operand && (uint64_t)encoding->immediate <= INT32_MAX)
			set_move(operation, OPERATION_SET, in_opcode, NO_REGISTER,
				 encoding->immediate);
		break;
	case 0xc8: /* enter */
		operation->clobbered = bit(RSP) | bit(RBP);
		break;
	case 0xc9:
		operation->kind = OPERATION_LEAVE;
		break;
	default:
		if (encoding->rex & REX_W)
			classify_wide_move(encoding, operation);
	}
	if (encoding->has_short_operand &&
	    (operation->kind == OPERATION_PUSH || operation->kind == OPERATION_POP))
		operation->kind = OPERATION_STOP;
}

static enum operation_kind flow_kind(const struct encoding *encoding)
{
	static const uint8_t by_extension[8] = { OPERATION_OTHER, OPERATION_OTHER,  OPERATION_CALL,
						 OPERATION_STOP,  OPERATION_JUMP,   OPERATION_STOP,
						 OPERATION_OTHER, OPERATION_INVALID };

	switch (encoding->map << 8 | encoding->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return OPERATION_BRANCH;
	case 0xe8:
		return OPERATION_CALL;
	case 0xe9:
	case 0xeb:
		return OPERATION_JUMP;
	case 0xff:
		return by_extension[encoding->extension];
	case 0xc3:
		return OPERATION_RETURN;
	case 0x90:
		return encoding->rex & REX_B || encoding->repeat ? OPERATION_OTHER
								 : OPERATION_PADDING;
	case 0x11f:
		return OPERATION_PADDING;
	case 0xcd:
	case 0x105:
		return OPERATION_SYSTEM_CALL;
	case 0xc2: /* returns that pop more than an address */
	case 0xca ... 0xcb:
	case 0xcf:
	case 0x107:
	case 0x135:
	case 0xcc: /* int3, hlt and the undefined instructions */
	case 0xf4:
	case 0x10b:
	case 0x1b9:
	case 0x1ff:
	case 0x1a0 ... 0x1a1: /* pushes and pops of segment registers */
	case 0x1a8 ... 0x1a9:
		return OPERATION_STOP;
	default:
		return OPERATION_OTHER;
	}
}

/* Assemblers pad 32-bit code with `lea 0(%esi), %esi` and the like. */
static bool is_idle_move(const struct encoding *encoding)
{
	if (encoding->is_64_bit || encoding->map != MAP_PRIMARY)
		return false;
	return (encoding->opcode == 0x8d && encoding->base == encoding->reg &&
		!encoding->displacement) ||
	       (encoding->opcode == 0x89 && encoding->rm == encoding->reg);
}

static void classify(const struct encoding *encoding, uint64_t next, struct operation *operation)
{
	bool is_primary = encoding->map == MAP_PRIMARY;

	operation->kind = is_idle_move(encoding) ? OPERATION_PADDING : flow_kind(encoding);
	if (operation->kind >= OPERATION_CALL && operation->kind <= OPERATION_JUMP) {
		if (is_primary && encoding->opcode == 0xff) {
			operation->is_through_global = encoding->is_global;
			operation->constant = encoding->displacement;
			operation->clobbered = 0;
		} else {
			operation->target = next + (uint64_t)encoding->immediate;
		}
	} else if (operation->kind == OPERATION_PADDING) {
		operation->clobbered = 0;
	} else if (operation->kind == OPERATION_OTHER && is_primary && encoding->is_64_bit) {
		classify_move(encoding, operation);
		if (encoding->opcode == 0x8d && encoding->is_global) {
			operation->kind = OPERATION_ADDRESS;
			operation->target = next + (uint64_t)encoding->displacement;
		}
	} else if (is_primary && !encoding->is_64_bit && !encoding->has_short_operand &&
		   (encoding->opcode == 0x89 || encoding->opcode == 0x8b)) {
		classify_wide_move(encoding, operation);
	}
}

/* In 32-bit code, DWARF numbers the registers as instructions do. */
static void renumber_for_dwarf(struct operation *operation)
{
	unsigned clobbered = operation->clobbered;

	if (operation->destination != NO_REGISTER)
		operation->destination = dwarf_numbers[operation->destination];
	if (operation->source != NO_REGISTER)
		operation->source = dwarf_numbers[operation->source];
	for (operation->clobbered = 0; clobbered; clobbered &= clobbered - 1)
		operation->clobbered |= 1U << dwarf_numbers[__builtin_ctz(clobbered)];
}

struct operation decode_operation(const struct abi *abi, struct code_point point)
{
	struct encoding encoding;
	size_t size = encoding_read(&encoding, abi, point);

	if (!size)
		return (struct operation){ .kind = OPERATION_INVALID, .size = 1 };
	struct operation operation = { .kind = OPERATION_OTHER,
				       .size = (uint8_t)size,
				       .clobbered = (uint16_t)written_registers(&encoding) };

	if (!encoding.is_vex)
		classify(&encoding, point.address + operation.size, &operation);
	if (encoding.is_64_bit)
		renumber_for_dwarf(&operation);
	return operation;
}

static bool may_begin_reference(uint8_t byte)
{
	return byte == 0xe8 || byte == 0xe9 || byte == 0x8d;
}

static bool begins_long_branch(struct span code, size_t offset)
{
	return code.data[offset] == 0x0f && offset + 1 < code.size &&
	       code.data[offset + 1] >> 4 == 8;
}

size_t decode_next_reference(struct span code, size_t offset)
{
	while (offset < code.size && !may_begin_reference(code.data[offset]) &&
	       !begins_long_branch(code, offset))
		offset++;
	return offset;
}

uint64_t decode_reference(struct code_point point)
{
	const uint8_t all_but_reg = 0xc7;
	struct cursor code = cursor_at(point.code, point.offset);
	size_t available = code.left;
	uint8_t opcode = cursor_u8(&code);

	if (opcode == 0x0f)
		return code_far_branch(point);
	if (!may_begin_reference(opcode) ||
	    (opcode == 0x8d && (cursor_u8(&code) & all_but_reg) != RBP))
		return 0;
	uint64_t distance = (uint64_t)cursor_signed(&code, sizeof(int32_t));

	return code.failed ? 0 : point.address + (available - code.left) + distance;
}
