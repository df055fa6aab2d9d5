/* System calls, and the other routines that the node library needs in place of libc. */
#include "common/arch/syscall.h"

#include <asm/unistd.h>

#define LABEL(name) .globl name; .hidden name; name:
#define BEGIN(name) .type name, @function; LABEL(name) .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

	.text
LABEL(arch_syscall_begin)

BEGIN(arch_syscall)
	mov	%rdi, %rax
	mov	%rsi, %rdi
	mov	%rdx, %rsi
	mov	%rcx, %rdx
	mov	%r8, %r10
	mov	%r9, %r8
	mov	8(%rsp), %r9
	syscall
	ret
END(arch_syscall)

BEGIN(arch_syscall_unless)
	mov	%rdi, %r11
	mov	%rsi, %rax
	mov	0(%rdx), %rdi
	mov	8(%rdx), %rsi
	mov	24(%rdx), %r10
	mov	32(%rdx), %r8
	mov	40(%rdx), %r9
	mov	16(%rdx), %rdx
LABEL(arch_syscall_window_begin)
	cmpl	$0, (%r11)
	jne	arch_syscall_abandoned
	syscall
LABEL(arch_syscall_window_end)
	ret
LABEL(arch_syscall_abandoned)
	mov	$ARCH_SYSCALL_RESTART, %rax
	ret
END(arch_syscall_unless)

BEGIN(arch_clone)
	sub	$16, %rsi
	mov	%rcx, 0(%rsi)
	mov	%r8, 8(%rsi)
	mov	%rdx, %r10
	xor	%r8d, %r8d
	mov	$__NR_clone, %eax
	syscall
	test	%rax, %rax
	jz	1f
	ret
1:	.cfi_undefined rip
	xor	%ebp, %ebp
	pop	%rax
	pop	%rdi
	call	*%rax
	ud2
END(arch_clone)

/* Debuggers know a signal frame by this name's ending and these exact instructions. */
	nop
LABEL(arch_sigreturn)
__restore_rt:
	movq	$__NR_rt_sigreturn, %rax
	syscall
	ud2

LABEL(arch_syscall_end)

BEGIN(arch_call_on_stack)
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register rbp
	mov	%rdi, %rax
	mov	%rsi, %rdi
	mov	%rdx, %rsp
	call	*%rax
	/* Not `leave`: it would read the shared stack while still on the private one. */
	mov	%rbp, %rsp
	pop	%rbp
	.cfi_def_cfa rsp, 8
	ret
END(arch_call_on_stack)

BEGIN(arch_start_program)
	.cfi_undefined rip
	mov	%rsi, %rsp
	xor	%edx, %edx /* no function to call at exit */
	jmp	*%rdi
END(arch_start_program)

BEGIN(arch_copy_checked)
	mov	%rdx, %rcx
LABEL(arch_copy_instruction)
	rep movsb
LABEL(arch_copy_abandoned)
	mov	%rcx, %rax
	ret
END(arch_copy_checked)

BEGIN(arch_trap)
	mov	%rdi, %rax
	mov	%rsi, %rdi
	mov	%rdx, %rsi
	mov	%rcx, %rdx
	xor	%r10d, %r10d
	syscall
	ret
END(arch_trap)

BEGIN(arch_trap_call)
	mov	%rdi, %rax
	mov	0(%rsi), %rdi
	mov	16(%rsi), %rdx
	mov	24(%rsi), %r10
	mov	32(%rsi), %r8
	mov	40(%rsi), %r9
	mov	8(%rsi), %rsi
	syscall
	ret
END(arch_trap_call)

/* The compiler calls these by itself, and libc's read its shared data. */
BEGIN(memcpy)
	mov	%rdi, %rax
	mov	%rdx, %rcx
	rep movsb
	ret
END(memcpy)

BEGIN(memmove)
	mov	%rdi, %rax
	sub	%rsi, %rax
	cmp	%rdx, %rax
	jae	memcpy
	mov	%rdi, %rax
1:	cmp	$8, %rdx
	jb	2f
	sub	$8, %rdx
	mov	(%rsi, %rdx), %rcx
	mov	%rcx, (%rdi, %rdx)
	jmp	1b
2:	sub	$1, %rdx
	jb	3f
	mov	(%rsi, %rdx), %cl
	mov	%cl, (%rdi, %rdx)
	jmp	2b
3:	ret
END(memmove)

BEGIN(memset)
	mov	%rdi, %r8
	mov	%esi, %eax
	mov	%rdx, %rcx
	rep stosb
	mov	%r8, %rax
	ret
END(memset)

	.section .note.GNU-stack, "", @progbits
