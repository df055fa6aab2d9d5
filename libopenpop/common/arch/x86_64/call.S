/* Implements arch/call.h. Words that find no register are pushed from the last one down. */

#ifdef __x86_64__
	.text
	.globl	arch_call_with_arguments
	.hidden	arch_call_with_arguments
	.type	arch_call_with_arguments, %function
	.p2align 4
arch_call_with_arguments:
	.cfi_startproc
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov	%rdi, %r11
	mov	%rcx, %r10
	cmp	$4, %r8
	jbe	2f
	test	$1, %r8b		/* the stack stays aligned to 16 bytes */
	jz	1f
	push	%r8
1:	push	-8(%r10, %r8, 8)
	dec	%r8
	cmp	$4, %r8
	ja	1b
2:	mov	%rsi, %rdi
	mov	%rdx, %rsi
	mov	0(%r10), %rdx
	mov	8(%r10), %rcx
	mov	16(%r10), %r8
	mov	24(%r10), %r9
	call	*%r11
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size	arch_call_with_arguments, . - arch_call_with_arguments
#endif

	.section .note.GNU-stack, "", %progbits
