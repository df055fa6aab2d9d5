/* The decoder against the assembler, and the branches against the processor. */
#include "common/arch/loop.h"
#include "support/unit.h"

/* `step` assembles one instruction as data, and lists its address. Each constant and displacement is made of
 * bytes that would pass for a branch back. */
__asm__(
    ".pushsection .data\n"
    ".macro step instruction:vararg\n"
    "1: \\instruction\n"
    ".subsection 1; .quad 1b; .subsection 0\n"
    ".endm\n"
    /* A loop of one instruction, and its branch. */
    ".macro round instruction:vararg\n"
    "2: step \\instruction\n"
    "step jne 2b\n"
    ".endm\n"
    ".macro rounds operand:vararg\n"
    "round mov \\operand, %edx; round mov \\operand, %r9; round mov \\operand, %cl\n"
    "round mov %dx, \\operand; round movslq \\operand, %rax; round test %eax, \\operand\n"
    "round test %al, \\operand; round cmp %r10, \\operand; round cmp \\operand, %bl\n"
    "round cmpb $0xeb, \\operand; round cmpl $-21, \\operand; round cmpw $-21, \\operand\n"
    "round cmpl $0x80eb80eb, \\operand; round cmpq $0x74eb80eb, \\operand; round lock orq $0, \\operand\n"
    "round movzbl \\operand, %eax; round movzwl \\operand, %r8d; round movsbq \\operand, %rax\n"
    "round movswl \\operand, %eax; round nopl \\operand; round nopw \\operand\n"
    ".endm\n"
    ".subsection 1; .balign 8; known: .subsection 0\n"
    ".irp base, rax, rsp, rbp, r12, r13\n"
    "rounds (%\\base); rounds -21(%\\base); rounds 0x74eb80eb(%\\base)\n"
    "rounds (%\\base,%rbp,4); rounds -21(%\\base,%r12); rounds 0x74eb80eb(%\\base,%rcx,8)\n"
    ".endr\n"
    "rounds 0x74eb80eb(%rip); rounds 0x74eb80eb(,%rax,4); rounds 0x74eb80eb\n"
    "round mov %fs:-21, %rax; round mov %eax, %ebp; round test %rsp, %rsp; round lea -21(%rax), %edx\n"
    "round cmp $0xeb, %al; round test $0xeb, %al; round cmp $0x80eb80eb, %eax; round test $0x74eb80eb, %rax\n"
    "round nop; round pause; round cltq; round mfence; round lfence; round xchg %ax, %ax; round je .+9\n"
    ".subsection 1; unknown: .subsection 0\n"
    "round call *%rax; round ret; round syscall; round hlt; round jmp .+9; round imul %eax, %eax\n"
    "round cmpw $0x80eb, (%rax); round cmp $0x80eb, %ax; round movabs $0x80eb80eb80eb80eb, %rax\n"
    "round rep movsb; round movsd (%rax), %xmm0; round vmovups (%rax), %ymm0\n"
    "round addl $1, -4(%rbp); round subq $0x1000, (%rax); round lock orb $1, (%rax); round comisd %xmm0, "
    "%xmm1\n"
    ".subsection 1; listed: .subsection 0\n"
    "leaving: mov (%rdi), %eax; test %eax, %eax; jne 1f; pause; closing: je leaving; 1:\n"
    "counting: addl $1, -4(%rbp); comparing: cmpl $99, -4(%rbp); jle counting\n"
    "before: nop; 2: nop; jne 2b; ret\n"
    ".skip 64\n"
    ".popsection");

struct round {
    const uint8_t *start, *branch;
};

extern const struct round known[], unknown[], listed[];
extern const uint8_t leaving[], closing[], comparing[], before[];

static const uint8_t *find(const uint8_t *code)
{
    return arch_loop_find_branch(code, known->start, code + 64);
}

static void finds_the_branch_after_each_form(void **state)
{
    (void)state;
    assert_true(unknown - known > 600);
    for (const struct round *round = known; round < unknown; round++) {
        assert_ptr_equal(find(round->start), round->branch);
        assert_ptr_equal(find(round->branch), round->branch);
    }
    assert_ptr_equal(find(leaving), closing);
}

static void guesses_nothing(void **state)
{
    (void)state;
    assert_true(listed - unknown > 10);
    for (const struct round *round = unknown; round < listed; round++) {
        assert_null(find(round->start));
        assert_null(find(round->branch));
    }
    assert_null(find(comparing));
    assert_null(find(before));
    assert_null(arch_loop_find_branch(leaving, leaving, closing));
    assert_null(arch_loop_find_branch(closing, closing, closing + 64));
}

/* `holds` gets the sixteen conditions, in the order of their opcodes. */
static void ask_processor(uint64_t flags, uint8_t *holds) /* NOLINT(readability-non-const-parameter) */
{
    __asm__ volatile("lea -128(%%rsp), %%rsp; push %1; popfq; lea 128(%%rsp), %%rsp\n"
                     ".irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g\n"
                     "set\\condition (%0); lea 1(%0), %0\n"
                     ".endr"
                     : "+r"(holds)
                     : "r"(flags)
                     : "cc", "memory");
}

static void branches_as_the_processor_does(void **state)
{
    (void)state;
    const uint8_t code[] = {0, 0, 0, ARCH_LOOP_TRAP, 0xfb, 0}, *branch = code + 3;
    const uint64_t arithmetic = 0x8d5;
    for (uint64_t flags = 0; flags <= arithmetic; flags++) {
        uint8_t holds[16] = {0};
        ask_processor(flags & arithmetic, holds);
        for (uint8_t condition = 0; condition < 16; condition++)
            assert_ptr_equal(arch_loop_follow_branch(branch, 0x70 + condition, flags),
                             holds[condition] ? code : branch + 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_branch_after_each_form),
        cmocka_unit_test(guesses_nothing),
        cmocka_unit_test(branches_as_the_processor_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
