/* Implements arch/call.h. Words that find no register are pushed from the last one down. */

#ifdef __aarch64__
	.text
	.globl	arch_call_with_arguments
	.hidden	arch_call_with_arguments
	.type	arch_call_with_arguments, %function
	.p2align 4
arch_call_with_arguments:
	.cfi_startproc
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
	.cfi_endproc
	.size	arch_call_with_arguments, . - arch_call_with_arguments
#endif

	.section .note.GNU-stack, "", %progbits
