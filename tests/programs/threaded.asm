; An interpreter that jumps through a variable, with an old return address on top of its frame.
default rel
global main

section .text
main:
	push rax
	call innocent
	call interpret
	pop rax
	xor eax, eax
	ret

innocent:
	call leaf
	ret

leaf:
	ret

interpret:
	sub rsp, 8
	mov ecx, 200000000
.first:
	dec ecx
	jnz .first
	jmp [second]
.second:
	mov ecx, 200000000
.again:
	dec ecx
	jnz .again
	jmp [last]
.last:
	add rsp, 8
	ret

section .data
second: dq interpret.second
last: dq interpret.last

section .note.GNU-stack noalloc noexec nowrite progbits
