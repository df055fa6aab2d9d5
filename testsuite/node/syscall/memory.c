/* Mappings and the heap, changed on one node and used on the others. */
#include <malloc.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "cases.h"
#include "support/random.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

enum {
    SIZE = 64 * PAGE
};

static char *area;
static int file;
static __thread sigjmp_buf escape;
static __thread void *fault_address;

static void jump_out(int signal, siginfo_t *info, void *context)
{
    (void)context;
    fault_address = info->si_addr;
    siglongjmp(escape, signal);
}

static void catch_faults(void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    CHECK_EQUAL(sigaction(SIGSEGV, &action, NULL) | sigaction(SIGBUS, &action, NULL), 0);
}

/* The signal that an access raises, or 0. */
static int signal_from(volatile char *address, bool write)
{
    catch_faults(jump_out);
    int signal = sigsetjmp(escape, 1);
    if (signal)
        CHECK(fault_address == address);
    else if (write)
        *address = *address;
    else
        (void)*address;
    return signal;
}

static void map_and_unmap(void)
{
    AWAY fill(area = map_fresh(SIZE), SIZE, 1);
    IN_TURN CHECK(is_filled(area, SIZE, 1));
    BETWEEN CHECK_EQUAL(munmap(area + PAGE, PAGE), 0);
    IN_TURN CHECK(signal_from(area + PAGE, false) == SIGSEGV && is_filled(area, PAGE, 1));
    AWAY CHECK(mmap(area, SIZE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == area);
    IN_TURN CHECK(is_zero(area, SIZE));
    AWAY CHECK_ERROR(munmap(area + 1, PAGE), EINVAL);
}

static void map_at_once(void)
{
    for (int round = 0; round < 20; round++) {
        size_t size = (size_t)(round + 1) * PAGE;
        char *own = map_fresh(size);
        CHECK(is_zero(own, size));
        fill(own, size, round);
        own = mremap(own, size, 3 * size, MREMAP_MAYMOVE);
        CHECK(own != MAP_FAILED && is_filled(own, size, round) && is_zero(own + size, 2 * size));
        CHECK_EQUAL(munmap(own, 3 * size), 0);
    }
}

static void remap(void)
{
    static char *target;
    AWAY fill(area = map_fresh(SIZE), SIZE, 2);
    BETWEEN CHECK((area = mremap(area, SIZE, 8 * SIZE, MREMAP_MAYMOVE)) != MAP_FAILED);
    IN_TURN CHECK(is_filled(area, SIZE, 2) && is_zero(area + SIZE, 7 * SIZE));
    AWAY CHECK(mremap(area, 8 * SIZE, (size_t)1 << 47, MREMAP_MAYMOVE) == MAP_FAILED);
    IN_TURN CHECK_EQUAL(area[SIZE]++, turn);
    AWAY CHECK(mremap(area, 8 * SIZE, SIZE, 0) == area);
    BETWEEN fill(target = map_fresh(SIZE), SIZE, 3);
    AWAY CHECK(mremap(area, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
    IN_TURN CHECK(is_filled(target, SIZE, 2) && signal_from(area, false) == SIGSEGV);
}

enum {
    CELLS = 8,
    CELL = 2 * PAGE,
    UNTOUCHED = -1
};

static int seeds[CELLS];

static void change_a_cell(uint64_t *random)
{
    int from = (int)(unit_random(random) % CELLS), to = (int)(unit_random(random) % CELLS);
    char *source = area + from * CELL, *target = area + to * CELL;
    if (from != to && unit_random(random) % 2) {
        CHECK(mremap(source, CELL, CELL, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
        CHECK(mmap(source, CELL, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == source);
        seeds[to] = seeds[from];
        seeds[from] = UNTOUCHED;
    } else {
        CHECK(seeds[to] == UNTOUCHED ? is_zero(target, CELL) : is_filled(target, CELL, seeds[to]));
        fill(target, CELL, seeds[to] = (int)(unit_random(random) % 100));
    }
}

/* Cells land between their neighbours, which the kernel may join to them. */
static void remap_among_neighbours(void)
{
    static uint64_t random = 1;
    AWAY area = map_fresh(CELLS * CELL), memset(seeds, UNTOUCHED, sizeof seeds);
    for (int round = 0; round < 8; round++)
        IN_TURN for (int i = 0; i < 4; i++) change_a_cell(&random);
}

static void protect(void)
{
    AWAY fill(area = map_fresh(SIZE), SIZE, 4);
    BETWEEN CHECK_EQUAL(mprotect(area, SIZE, PROT_READ), 0);
    IN_TURN CHECK(is_filled(area, SIZE, 4) && signal_from(area + 5, true) == SIGSEGV);
    AWAY CHECK_EQUAL(mprotect(area, SIZE, PROT_NONE), 0);
    IN_TURN CHECK_EQUAL(signal_from(area + PAGE, false), SIGSEGV);
    AWAY CHECK_EQUAL(mprotect(area, SIZE, READ_WRITE), 0);
    IN_TURN CHECK(is_filled(area, SIZE, 4) && signal_from(area, true) == 0);
}

/* The kernel changes what lies before the hole, and then fails. */
static void protect_over_a_hole(void)
{
    AWAY fill(area = map_fresh(3 * PAGE), 3 * PAGE, 4);
    AWAY CHECK_EQUAL(munmap(area + PAGE, PAGE), 0);
    AWAY CHECK_ERROR(mprotect(area, 3 * PAGE, PROT_READ), ENOMEM);
    IN_TURN CHECK(signal_from(area, true) == SIGSEGV && signal_from(area + 2 * PAGE, true) == 0);
}

static _Atomic int opened;

static void open_page(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    opened++;
    CHECK_EQUAL(mprotect((void *)((uintptr_t)info->si_addr / PAGE * PAGE), PAGE, READ_WRITE), 0);
}

static void open_pages_on_demand(void)
{
    AWAY area = map_with(TEAM * 8 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    AWAY catch_faults(open_page);
    BARRIER();
    fill(area + omp_get_thread_num() * 8 * PAGE, 8 * PAGE, 5);
    IN_TURN CHECK(opened == TEAM * 8 && is_filled(area + LAST * 8 * PAGE, 8 * PAGE, 5));
}

static void generated_code(void)
{
    /* mov $42, %eax; ret */
    static const unsigned char code[] = {0xb8, 42, 0, 0, 0, 0xc3};
    AWAY memcpy(area = map_fresh(PAGE), code, sizeof code);
    AWAY CHECK_EQUAL(mprotect(area, PAGE, PROT_READ | PROT_EXEC), 0);
    IN_TURN CHECK_EQUAL(((int (*)(void))area)(), 42);
}

static void advise(void)
{
    AWAY fill(area = map_fresh(SIZE), SIZE, 6);
    BETWEEN CHECK_EQUAL(madvise(area, SIZE, MADV_WILLNEED) | madvise(area + PAGE, PAGE, MADV_DONTNEED), 0);
    IN_TURN CHECK(is_filled(area, PAGE, 6) && is_zero(area + PAGE, PAGE));
    IN_TURN CHECK_EQUAL(area[2 * PAGE], pattern(2 * PAGE, 6));
    AWAY CHECK_EQUAL(munmap(area + PAGE, PAGE), 0);
    AWAY CHECK_ERROR(madvise(area, SIZE, MADV_DONTNEED), ENOMEM);
    IN_TURN CHECK(is_zero(area, PAGE) && is_zero(area + 2 * PAGE, PAGE));
}

static void move_break(void)
{
    AWAY CHECK((intptr_t)(area = sbrk(SIZE)) != -1);
    BETWEEN fill(area, SIZE, 7);
    IN_TURN CHECK(is_filled(area, SIZE, 7));
    AWAY CHECK(brk(area) == 0 && sbrk(SIZE) == area);
    IN_TURN CHECK(is_zero(area + PAGE, SIZE - PAGE));
}

static void constant_file(void)
{
    AWAY area = map_with(SIZE + PAGE, PROT_READ, MAP_PRIVATE, filled_file(SIZE - 10, 8));
    IN_TURN CHECK(is_filled(area, SIZE - 10, 8) && is_zero(area + SIZE - 10, 10));
    AWAY CHECK_EQUAL(signal_from(area + SIZE, false), SIGBUS);
    AWAY CHECK_EQUAL(mprotect(area, SIZE, READ_WRITE), 0);
    BETWEEN fill(area, SIZE, 9);
    IN_TURN CHECK(is_filled(area, SIZE, 9));
}

static void private_file(void)
{
    static char stored[SIZE];
    AWAY area = map_with(SIZE, READ_WRITE, MAP_PRIVATE, file = filled_file(SIZE, 10));
    IN_TURN CHECK(is_filled(area, SIZE, 10));
    AWAY fill(area, SIZE, 11);
    IN_TURN CHECK(is_filled(area, SIZE, 11));
    BETWEEN CHECK(pread(file, stored, SIZE, 0) == SIZE && is_filled(stored, SIZE, 10) && close(file) == 0);
    AWAY CHECK_EQUAL(munmap(area + 3 * PAGE, PAGE), 0);
    AWAY CHECK_EQUAL(madvise(area + 5 * PAGE, PAGE, MADV_DONTNEED), 0);
    IN_TURN CHECK(memcmp(area + 5 * PAGE, stored + 5 * PAGE, PAGE) == 0 && is_filled(area, 3 * PAGE, 11));
    AWAY CHECK_EQUAL(mprotect(area, PAGE, PROT_READ) | madvise(area, 2 * PAGE, MADV_DONTNEED), 0);
    IN_TURN CHECK(is_filled(area, 2 * PAGE, 10) && signal_from(area, true) == SIGSEGV);
    AWAY CHECK(mmap(area, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == area);
    AWAY CHECK_EQUAL(madvise(area, PAGE, MADV_DONTNEED), 0);
    IN_TURN CHECK(is_zero(area, PAGE));
}

static void grow_private_file(void)
{
    AWAY area = map_with(PAGE, READ_WRITE, MAP_PRIVATE, filled_file(SIZE, 12));
    AWAY CHECK(is_filled(mremap(area, PAGE, SIZE, MREMAP_MAYMOVE), SIZE, 12));
}

/* Other nodes have had only parts of these. */
static void remap_partly_shared(void)
{
    const size_t size = 200 * MIB;
    for (int is_file = 0; is_file < 2; is_file++) {
        AWAY
        {
            CHECK_EQUAL(ftruncate(file = filled_file(0, 0), (off_t)(3 * size)), 0);
            area = is_file ? map_with(size, READ_WRITE, MAP_PRIVATE, file) : map_fresh(size);
            area[size / 2] = 1;
        }
        AT_HOME area[0] = area[size - 1] = 2;
        for (size_t times = 2; times <= 3; times++) {
            BETWEEN CHECK((area = mremap(area, (times - 1) * size, times * size, MREMAP_MAYMOVE)) !=
                          MAP_FAILED);
            IN_TURN CHECK(area[0] == 2 && area[size / 2] == 1 && area[size - 1] == 2 &&
                          area[times * size - 1]++ == turn);
        }
        AWAY CHECK_EQUAL(munmap(area, 3 * size) | close(file), 0);
    }
}

/* Advice divides a mapping, and only one mapping can grow. */
static void remap_divided(void)
{
    AWAY fill(area = map_fresh(4 * PAGE), 4 * PAGE, 5);
    BETWEEN CHECK_EQUAL(madvise(area + PAGE, PAGE, MADV_DONTDUMP), 0);
    IN_TURN CHECK(is_filled(area, 4 * PAGE, 5));
    AT_HOME CHECK_ERROR((intptr_t)mremap(area, 4 * PAGE, MIB, MREMAP_MAYMOVE), EFAULT);
    BETWEEN CHECK_EQUAL(madvise(area, 4 * PAGE, MADV_DODUMP), 0);
    AWAY CHECK((area = mremap(area, 4 * PAGE, MIB, MREMAP_MAYMOVE)) != MAP_FAILED);
    IN_TURN CHECK(is_filled(area, 4 * PAGE, 5));
}

static void segment_over_used_memory(void)
{
    AWAY fill(area = map_fresh(3 * PAGE), 3 * PAGE, 6);
    BETWEEN
    {
        int segment = shmget(IPC_PRIVATE, PAGE, 0600);
        CHECK(shmat(segment, area + PAGE, SHM_REMAP) == area + PAGE && shmctl(segment, IPC_RMID, NULL) == 0);
    }
    IN_TURN CHECK(is_filled(area, PAGE, 6) && area[2 * PAGE] == pattern(2 * PAGE, 6) && area[PAGE]++ == turn);
    AT_HOME CHECK_EQUAL(shmdt(area + PAGE), 0);
}

/* A kernel without NUMA, or a container, may refuse the call. */
static void where_pages_are(void)
{
    AWAY fill(area = map_fresh(2 * PAGE), PAGE, 7);
    BETWEEN
    {
        int status[2] = {-1, 0};
        if (syscall(SYS_move_pages, 0, 2, (void *[]){area, NULL}, NULL, status, 0) == 0)
            CHECK(status[0] >= 0 && status[1] == -EFAULT);
        else
            CHECK(errno == ENOSYS || errno == EPERM);
    }
    IN_TURN CHECK(is_filled(area, PAGE, 7)), check_node();
}

static void discard_own_data(void)
{
    static _Alignas(PAGE) volatile char data[PAGE] = {1};
    AWAY data[0] = 2;
    AWAY CHECK(madvise((void *)data, PAGE, MADV_DONTNEED) == 0 && data[0] == 1);
}

static void shared_file(void)
{
    static char stored[SIZE];
    AWAY area = map_with(SIZE, READ_WRITE, MAP_SHARED, file = filled_file(SIZE, 13));
    IN_TURN CHECK(is_filled(area, SIZE, 13));
    AWAY fill(area, SIZE, 14);
    BETWEEN CHECK(msync(area, SIZE, MS_SYNC) == 0 && pread(file, stored, SIZE, 0) == SIZE);
    AWAY CHECK(is_filled(stored, SIZE, 14) && pwrite(file, "x", 1, 0) == 1 && area[0] == 'x');
    AT_HOME CHECK_EQUAL(munmap(area, SIZE), 0);
}

static void shared_segment(void)
{
    AWAY
    {
        int segment = shmget(IPC_PRIVATE, SIZE, 0600);
        CHECK((intptr_t)(area = shmat(segment, NULL, 0)) != -1 && shmctl(segment, IPC_RMID, NULL) == 0);
    }
    BARRIER();
    for (int i = 0; i < 100; i++)
        __atomic_fetch_add((int *)area, 1, __ATOMIC_RELAXED);
    AWAY CHECK(*(int *)area == TEAM * 100 && shmdt(area) == 0);
}

static void malloc_family(void)
{
    static char *blocks[6];
    for (size_t size = 24; size < 8 * MIB; size *= 50) {
        AWAY
        {
            blocks[0] = malloc(size);
            CHECK(is_zero(blocks[1] = calloc(size, 1), size));
            CHECK_EQUAL(posix_memalign((void **)&blocks[2], 256, size) | (uintptr_t)blocks[2] % 256, 0);
            CHECK_EQUAL((uintptr_t)(blocks[3] = aligned_alloc(8, size)) % 8, 0);
            CHECK_EQUAL((uintptr_t)(blocks[4] = memalign(MIB, size)) % MIB, 0);
            CHECK_EQUAL((uintptr_t)(blocks[5] = valloc(size)) % PAGE, 0);
            for (int i = 0; i < 6; i++)
                fill(blocks[i], size, i);
        }
        BETWEEN for (int i = 0; i < 6; i++) CHECK((blocks[i] = realloc(blocks[i], 2 * size)));
        AT_HOME for (int i = 0; i < 6; i++)
        {
            CHECK(is_filled(blocks[i], size, i) && malloc_usable_size(blocks[i]) >= 2 * size);
            free(blocks[i]);
        }
    }
}

static long resident_mib(void)
{
    char text[100];
    FILE *status = fopen("/proc/self/statm", "r");
    CHECK(status && fgets(text, sizeof text, status) && fclose(status) == 0);
    return strtol(strchr(text, ' '), NULL, 10) * PAGE / MIB;
}

static void freed_memory(void)
{
    static char *blocks[32];
    static long before;
    int reused = 0;
    for (int round = 0; round < 32; round++) {
        AWAY CHECK((blocks[round] = malloc(16 * PAGE)));
        AT_HOME free(blocks[round]);
    }
    for (int later = 0; later < 32; later++)
        for (int earlier = 0; earlier < later; earlier++)
            reused += blocks[later] == blocks[earlier];
    CHECK(reused > 0);
    AT_HOME before = resident_mib();
    AT_HOME memset(area = malloc(128 * MIB), 1, 128 * MIB);
    AT_HOME CHECK(resident_mib() > before + 100);
    AWAY free(area);
    AT_HOME CHECK(resident_mib() < before + 64);
}

static int use_stack(int halves)
{
    volatile char frame[MIB / 2];
    frame[0] = 1;
    return halves ? use_stack(halves - 1) + frame[0] : 0;
}

static void raised_stack_limit(void)
{
    struct rlimit limit;
    CHECK_EQUAL(getrlimit(RLIMIT_STACK, &limit), 0);
    limit.rlim_cur = 64 * MIB;
    AWAY CHECK_EQUAL(setrlimit(RLIMIT_STACK, &limit), 0);
    AT_HOME CHECK_EQUAL(use_stack(96), 96);
}

static void lifted_stack_limit(void)
{
    AT_HOME CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0 &&
                  use_stack(400));
}

static void __attribute__((noinline)) share_deep_stack(void)
{
    char deep[200 * MIB];
    fill(area = deep, SIZE, 15);
    IN_TURN CHECK(is_filled(area, SIZE, 15));
    BARRIER();
    area = NULL;
}

static void unlimited_stack(void)
{
    if (omp_get_thread_num() == 0) {
        share_deep_stack();
        return;
    }
    IN_TURN CHECK(is_filled(area, SIZE, 15));
    BARRIER();
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(map_and_unmap),
        CASE(map_at_once),
        CASE(remap),
        CASE(remap_among_neighbours),
        CASE(protect),
        CASE(protect_over_a_hole),
        CASE(open_pages_on_demand),
        CASE(generated_code),
        CASE(advise),
        CASE(move_break),
        CASE(constant_file),
        CASE(private_file),
        CASE(shared_file),
        CASE(shared_segment),
        CASE(malloc_family),
        CASE(freed_memory),
        CASE(grow_private_file),
        CASE(remap_partly_shared),
        CASE(remap_divided),
        CASE(segment_over_used_memory),
        CASE(where_pages_are),
        CASE(discard_own_data),
        NAMED_CASE(raised_stack_limit),
        NAMED_CASE(unlimited_stack),
        NAMED_CASE(lifted_stack_limit),
    };
    return RUN_CASES(cases);
}
