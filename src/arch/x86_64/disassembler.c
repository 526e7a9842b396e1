/* Disassembles with Capstone, for x86-64; see arch/disassembler.h. */
#include "arch/disassembler.h"

#include <capstone/capstone.h>

#include "arch/decoder.h"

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

void disassemble(const struct abi *abi, enum syntax syntax, struct span code, uint64_t address,
		 struct arena *arena, instruction_vector *instructions)
{
	csh engine;

	if (cs_open(CS_ARCH_X86, abi->word_size == sizeof(uint64_t) ? CS_MODE_64 : CS_MODE_32,
		    &engine) != CS_ERR_OK)
		return;
	cs_option(engine, CS_OPT_SYNTAX,
		  syntax == SYNTAX_INTEL ? CS_OPT_SYNTAX_INTEL : CS_OPT_SYNTAX_ATT);
	cs_option(engine, CS_OPT_DETAIL, CS_OPT_ON);
	cs_insn *decoded = cs_malloc(engine);

	while (decoded && code.size) {
		if (cs_disasm_iter(engine, &code.data, &code.size, &address, decoded)) {
			vector_push(instructions, convert(engine, decoded, arena));
			continue;
		}
		/* Capstone lacks some of AVX-512. The length keeps what follows in step. */
		size_t size = decode_operation(abi, (struct code_point){ code, 0, address }).size;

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
