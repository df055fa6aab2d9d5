/* See spread.h. Words that find no register are pushed from the last one down. */

	.text
	.globl	arch_spread_call
	.hidden	arch_spread_call
	.type	arch_spread_call, %function
	.p2align 4
arch_spread_call:
	.cfi_startproc
#if defined __x86_64__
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
#elif defined __aarch64__
	stp	x29, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov	x29, sp
	.cfi_def_cfa_register x29
	mov	x9, x0
	mov	x10, x3
	add	x11, x3, x4, lsl #3
	subs	x4, x4, #6
	b.ls	2f
	tbz	x4, #0, 1f		/* the stack moves by 16 bytes, so an odd word goes alone */
	ldr	x12, [x11, #-8]!
	str	x12, [sp, #-16]!
	subs	x4, x4, #1
	b.eq	2f
1:	ldp	x12, x13, [x11, #-16]!
	stp	x12, x13, [sp, #-16]!
	subs	x4, x4, #2
	b.ne	1b
2:	mov	x0, x1
	mov	x1, x2
	ldp	x2, x3, [x10]
	ldp	x4, x5, [x10, #16]
	ldp	x6, x7, [x10, #32]
	blr	x9
	mov	sp, x29
	ldp	x29, x30, [sp], #16
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
#else
#error "arch_spread_call is written for x86-64 and aarch64"
#endif
	.cfi_endproc
	.size	arch_spread_call, . - arch_spread_call

	.section .note.GNU-stack, "", %progbits
