; The frames of hand-written code, with no unwind tables and no sizes. Each spins for rdi rounds.
default rel

%macro FUNCTION 1
	align 16
	global %1:hidden
%1:
%endmacro

; It ruins rbp, which the callers' own tables need.
%macro SPIN 0
	mov rbp, rdi
%%again:
	imul rdx, rdx
	dec rbp
	jnz %%again
%endmacro

section .text

; The one label that stripping leaves.
global never_called
never_called:
	ret

FUNCTION pushes
	push rbx
	push rbp
	push r12
	mov rbp, rdi
global pushes.loop
.loop:
	imul rbx, r12
	dec rbp
	jnz .loop
.done:
	pop r12
	pop rbp
	pop rbx
	ret

; x86inc keeps the old stack pointer in a register...
FUNCTION aligned_by_register
	push rbp
	mov rax, rsp
	and rsp, -32
	sub rsp, 96
	SPIN
	mov rsp, rax
	pop rbp
	ret

; ...or on the stack. Capstone 4 cannot read the instructions that it skips.
FUNCTION aligned_by_slot
	push rbx
	push rbp
	mov rax, rsp
	and rsp, -64
	sub rsp, 128
	mov [rsp + 64], rax
	xor eax, eax
	SPIN
	test rdi, rdi
	jnz .done
	vpdpwssd zmm17, zmm3, [rsp + 64]
	vpshldw zmm1 {k1}, zmm2, zmm30, 0xc3
	kmovd ebx, k1
.done:
	mov rsp, [rsp + 64]
	pop rbp
	pop rbx
	ret

; As in OpenBLAS, with a subroutine that saves the register on which this frame hangs.
FUNCTION calls_assembly
	sub rsp, 96
	mov [rsp], rbx
	mov [rsp + 8], rbp
	mov rbx, rsp
	sub rsp, 4096 + 128
	and rsp, -4096
	call subroutine
	mov rsp, rbx
	mov rbx, [rsp]
	mov rbp, [rsp + 8]
	add rsp, 96
	ret

	align 16
subroutine:
	push rbx
	xor ebx, ebx
	SPIN
	pop rbx
	ret

FUNCTION jumps_away
	inc rdi
	jmp tail

FUNCTION tail
	push rbp
	SPIN
	pop rbp
	ret

; No return can be seen from its first loop.
FUNCTION switches
	push rbp
	sub rsp, 32
	SPIN
	lea rax, [cases]
	movsxd rcx, dword [rax]
	lea rax, [switches]
	add rax, rcx
	jmp rax
	align 16
.case:
	SPIN
	add rsp, 32
	pop rbp
	ret

; Data, whose end reads as an instruction that takes in the next function's first bytes.
	align 16
	times 14 db 0x11
	db 0x48, 0xb8

; An old return address is on top of its frame, and another function's below that.
FUNCTION over_old_calls
	push rbp
	call decoy
	sub rsp, 16
	SPIN
	add rsp, 16
	pop rbp
	ret

decoy:
	call .inner
	ret
.inner:
	ret

FUNCTION calls_back
	push rbx
	push rbp
	push rax
	xor ebp, ebp
	call rsi
	pop rax
	pop rbp
	pop rbx
	ret

; Nothing tells the size of this frame. It leaves rbp alone, so following that would skip a caller.
FUNCTION unknowable
	mov esi, 64
	sub rsp, rsi
.loop:
	imul rdx, rdx
	dec rdi
	jnz .loop
	add rsp, rsi
	ret

section .rodata
cases:
	dd switches.case - switches

section .note.GNU-stack noalloc noexec nowrite progbits
