#include "arch/disassembler.h"

#include <capstone/capstone.h>

static struct instruction convert(csh engine, const cs_insn *decoded, struct arena *arena)
{
	const cs_x86 *details = &decoded->detail->x86;
	struct instruction instruction = {
		.address = decoded->address,
		.mnemonic = arena_copy_text(arena, decoded->mnemonic, strlen(decoded->mnemonic)),
		.operands = arena_copy_text(arena, decoded->op_str, strlen(decoded->op_str)),
	};

	if (cs_insn_group(engine, decoded, CS_GRP_CALL))
		instruction.kind = INSTRUCTION_CALL;
	else if (cs_insn_group(engine, decoded, CS_GRP_JUMP))
		instruction.kind = INSTRUCTION_JUMP;
	else if (cs_insn_group(engine, decoded, CS_GRP_RET))
		instruction.kind = INSTRUCTION_RETURN;
	if ((instruction.kind == INSTRUCTION_CALL || instruction.kind == INSTRUCTION_JUMP) &&
	    details->op_count == 1 && details->operands[0].type == X86_OP_IMM)
		instruction.target = (uint64_t)details->operands[0].imm;
	return instruction;
}

/*
 * Capstone lacks some of AVX-512. Those encodings are regular enough to measure, which keeps the
 * instructions after them in step. Returns 1 for anything else.
 */
static size_t undecoded_size(struct span code)
{
	enum {
		VEX2 = 0xc5,
		VEX3 = 0xc4,
		EVEX = 0x62,
		MAP_WITH_IMMEDIATE = 3
	};
	struct cursor cursor = cursor_at(code, 0);
	uint8_t prefix = cursor_u8(&cursor);
	unsigned map = cursor_u8(&cursor) & 7;

	if (prefix != VEX2 && prefix != VEX3 && prefix != EVEX)
		return 1;
	map = prefix == VEX2 ? 1 : map;
	cursor_bytes(&cursor, prefix == EVEX ? 2 : prefix == VEX3);
	uint8_t opcode = cursor_u8(&cursor);
	uint8_t operand = cursor_u8(&cursor);
	unsigned mode = operand >> 6;
	unsigned base = mode != 3 && (operand & 7) == 4 ? cursor_u8(&cursor) & 7U : operand & 7U;

	cursor_bytes(&cursor, mode == 2 || (mode == 0 && base == 5) ? sizeof(int32_t) : mode == 1);
	cursor_bytes(&cursor, map == MAP_WITH_IMMEDIATE ||
				      (map == 1 && ((opcode & 0xfc) == 0x70 || opcode == 0xc2 ||
						    (opcode >= 0xc4 && opcode <= 0xc6))));
	return cursor.failed ? 1 : code.size - cursor.left;
}

void disassemble(const struct abi *abi, struct span code, uint64_t address, struct arena *arena,
		 instruction_vector *instructions)
{
	csh engine;

	if (cs_open(CS_ARCH_X86, abi->word_size == sizeof(uint64_t) ? CS_MODE_64 : CS_MODE_32,
		    &engine) != CS_ERR_OK)
		return;
	cs_option(engine, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	cs_option(engine, CS_OPT_DETAIL, CS_OPT_ON);
	cs_insn *decoded = cs_malloc(engine);

	while (decoded && code.size) {
		if (cs_disasm_iter(engine, &code.data, &code.size, &address, decoded)) {
			vector_push(instructions, convert(engine, decoded, arena));
			continue;
		}
		size_t size = undecoded_size(code);

		vector_push(instructions,
			    { .address = address,
			      .kind = size > 1 ? INSTRUCTION_PLAIN : INSTRUCTION_UNKNOWN,
			      .mnemonic = "(not decoded)",
			      .operands = "" });
		code = (struct span){ code.data + size, code.size - size };
		address += size;
	}
	cs_free(decoded, 1);
	cs_close(&engine);
}
