; A function of no size whose cases only its table refers to, and then a function that is no case.
default rel
global main, dispatch

%macro spin 0
	mov ecx, 100000000
%%again:
	dec ecx
	jnz %%again
	ret
%endmacro

section .text
main:
	push rax
	xor edi, edi
	call dispatch
	mov edi, 1
	call dispatch
	call [callback]
	pop rax
	xor eax, eax
	ret

dispatch:
%ifdef ABSOLUTE
	jmp [cases + rdi * 8]
%else
	lea rax, [cases]
	jmp [rax + rdi * 8]
%endif
align 16
.first:
	spin
align 16
.second:
	spin

align 16
neighbour:
	spin

section .data
callback: dq neighbour
cases: dq dispatch.first, dispatch.second

section .note.GNU-stack noalloc noexec nowrite progbits
