; A function that ends by a jump through the GOT, before one that nothing refers to.
default rel
extern labs
global main
global forward

section .text
main:
	push rax
	call forward
	lea rax, [forward]
	add rax, neighbour - forward
	call rax
	pop rax
	xor eax, eax
	ret

forward:
	mov ecx, 200000000
.again:
	dec ecx
	jnz .again
	jmp [labs wrt ..got]

neighbour:
	mov ecx, 200000000
.again:
	dec ecx
	jnz .again
	ret

section .note.GNU-stack noalloc noexec nowrite progbits
