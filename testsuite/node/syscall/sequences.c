/* sequences SEED: makes random system calls from several threads, and prints each result. The output depends
 * on the seed alone. Each thread works in a world of its own, and the worlds change hands between rounds. */
#include <linux/futex.h>
#include <stdatomic.h>

#include "sequences.h"

enum {
    WORLDS = 4,
    ROUNDS = 16,
    STEPS = 12,
    RECORD = 300000
};

static struct world worlds[WORLDS];

static void on_fault(int signal)
{
    siglongjmp(*recovery, signal);
}

static void open_pair(const struct world *world, int slot, int type)
{
    int ends[2];
    CHECK_EQUAL(type ? socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends) : pipe2(ends, O_NONBLOCK), 0);
    for (int i = 0; i < 2; i++)
        CHECK(dup2(ends[i], world->descriptors + slot + i) >= 0 && close(ends[i]) == 0);
}

static void open_file(const struct world *world, int slot, size_t size, int flags)
{
    int file = filled_file(size, slot);
    CHECK(fcntl(file, F_SETFL, flags) == 0 && dup2(file, world->descriptors + slot) >= 0 && close(file) == 0);
}

static void create(struct world *world, int index, uint64_t seed)
{
    /* Far from where the kernel puts mappings, so that a hole stays one. */
    world->memory = (char *)(UINT64_C(0x200000000000) + ((uint64_t)index << 32));
    world->descriptors = 100 + index * SLOTS;
    world->random = seed * WORLDS + (uint64_t)index;
    CHECK((world->log = open_memstream(&world->text, &world->text_size)));
    CHECK(mmap(world->memory, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
               -1, 0) == world->memory);
    open_file(world, PLAIN_FILE, MIB, 0);
    open_file(world, APPENDED_FILE, 0, O_APPEND);
    open_file(world, MAPPED_FILE, 40 * PAGE + 100, 0);
    open_pair(world, PIPE, 0);
    open_pair(world, STREAM, SOCK_STREAM);
    open_pair(world, DATAGRAMS, SOCK_DGRAM);
}

/* ---- Memory ---- */

static void store(struct world *world)
{
    struct iovec range = any_range(world);
    int seed = (int)below(world, 256);
    note(world, "store", range, GUARDED(fill(range.iov_base, range.iov_len, seed)));
}

static void load_range(struct world *world, struct iovec range)
{
    static _Thread_local volatile uint32_t sum;
    sum = 0;
    int signal = GUARDED(for (size_t i = 0; i < range.iov_len; i++) sum =
                             sum * 31 + ((volatile unsigned char *)range.iov_base)[i]);
    note(world, signal == SIGBUS ? "load until SIGBUS" : signal ? "load until SIGSEGV" : "load", range, sum);
}

static void load(struct world *world)
{
    load_range(world, any_range(world));
}

static int any_protection(struct world *world)
{
    static const int protections[] = {PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE, PROT_READ | PROT_WRITE};
    return protections[below(world, 4)];
}

static long place(struct iovec range, int protection, int flags, int file, off_t offset)
{
    return mmap(range.iov_base, range.iov_len, protection, flags | MAP_FIXED, file, offset) == MAP_FAILED ? -1
                                                                                                          : 0;
}

static void map_zeros(struct world *world)
{
    struct iovec range = any_pages(world, SIZE / 2);
    note(world, "mmap", range, place(range, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void map_file(struct world *world)
{
    struct iovec range = any_pages(world, 48 * PAGE);
    int flags = below(world, 3) ? MAP_PRIVATE : MAP_SHARED, protection = any_protection(world);
    /* The kernel's order of bytes would show if one read filled a page through two mappings. */
    int file = flags == MAP_SHARED ? filled_file(30 * PAGE, 3) : dup(world->descriptors + MAPPED_FILE);
    note(world, flags == MAP_SHARED ? "mmap shared" : "mmap private", range,
         place(range, protection, flags, file, (off_t)below(world, 8) * PAGE));
    note(world, "with protection", range, protection);
    CHECK_EQUAL(close(file), 0);
}

static void change_mapped_file(struct world *world)
{
    char bytes[2 * PAGE];
    size_t size = below(world, sizeof bytes), offset = below(world, 38 * PAGE);
    fill(bytes, size, (int)offset);
    note(world, "change the mapped file", (struct iovec){world->memory + offset, size},
         pwrite(world->descriptors + MAPPED_FILE, bytes, size, (off_t)offset));
}

static void protect(struct world *world)
{
    struct iovec range = any_pages(world, 16 * PAGE);
    int protection = any_protection(world);
    note(world, "mprotect", range, mprotect(range.iov_base, range.iov_len, protection) ? -1 : protection);
}

static void unmap(struct world *world)
{
    struct iovec range = any_pages(world, 4 * PAGE);
    note(world, "munmap", range, munmap(range.iov_base, range.iov_len));
}

static void discard(struct world *world)
{
    struct iovec range = any_pages(world, 64 * PAGE);
    note(world, "madvise", range, madvise(range.iov_base, range.iov_len, MADV_DONTNEED));
}

/* From one new mapping, since the kernel may or may not have joined older neighbours. */
static void remap(struct world *world)
{
    struct iovec to = any_pages(world, 64 * PAGE);
    size_t size = (1 + below(world, 64)) * PAGE;
    char *from = world->memory + 2 * SIZE;
    bool of_file = !below(world, 3);
    CHECK_EQUAL(place((struct iovec){from, size}, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | (of_file ? 0 : MAP_ANONYMOUS),
                      of_file ? world->descriptors + MAPPED_FILE : -1, 0),
                0);
    fill(from, PAGE, (int)size);
    note(world, of_file ? "mremap a file" : "mremap", to,
         mremap(from, size, to.iov_len, MREMAP_MAYMOVE | MREMAP_FIXED, to.iov_base) == MAP_FAILED ? -1 : 0);
}

static void use_futex(struct world *world)
{
    char *word = world->memory + below(world, SIZE / 4) * 4,
         *other = world->memory + below(world, SIZE / 4) * 4;
    struct iovec range = {word, 4};
    /* Without that flag the kernel also wants the page to be writable, or a file's. */
    long private = below(world, 2) || !is_writable(word) ? FUTEX_PRIVATE_FLAG : 0;
    note(world, "futex wait", range,
         syscall(SYS_futex, word, FUTEX_WAIT | private, 0, &(struct timespec){0, 1000}));
    note(world, "futex wake", range, syscall(SYS_futex, word, FUTEX_WAKE | private, 1));
    note(world, "futex requeue", range, syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 1, 1, other, 0));
    note(world, "futex wake_op", (struct iovec){other, 4},
         syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 1, 1, other,
                 FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_EQ, 0)));
}

/* ---- Rounds ---- */

static void step(struct world *world)
{
    static void (*const steps[])(struct world *) = {store,      store,       store,
                                                    load,       load,        load,
                                                    map_zeros,  map_file,    change_mapped_file,
                                                    protect,    unmap,       discard,
                                                    remap,      use_futex,   write_some,
                                                    write_some, write_some,  write_some,
                                                    read_some,  read_some,   read_some,
                                                    read_some,  seek_or_cut, use_structure,
                                                    copy_within};
    steps[below(world, sizeof steps / sizeof *steps)](world);
}

/* Alone, or the numbers would depend on other threads. */
static void use_descriptors(struct world *world)
{
    int first = dup(1), second = fcntl(1, F_DUPFD, (int)below(world, 100)),
        wanted = 200 + (int)below(world, 700);
    (void)fprintf(world->log, "descriptors %d %d %d\n", first, second, dup2(1, wanted));
    CHECK_EQUAL(close(wanted) | close(below(world, 2) ? first : second), 0);
}

/* Every thread appends a record at once, and then waits for its turn to read one back. */
static void append_together(int file, int me, int round)
{
    static _Atomic int turn;
    char *record = malloc(RECORD);
    memset(record, round * WORLDS + me, RECORD);
    CHECK_EQUAL(writev(file, (struct iovec[]){{record, 1000}, {record + 1000, RECORD - 1000}}, 2), RECORD);
    BARRIER();
    for (int seen; (seen = turn) % WORLDS != me;)
        syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, seen, NULL);
    CHECK_EQUAL(pread(file, record, RECORD, (off_t)turn * RECORD), RECORD);
    CHECK(record[0] / WORLDS == round && memcmp(record, record + 1, RECORD - 1) == 0);
    turn++;
    syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, WORLDS);
    free(record);
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    uint64_t seed = strtoul(argv[1], NULL, 10);
    struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
    CHECK_EQUAL(sigaction(SIGSEGV, &action, NULL) | sigaction(SIGBUS, &action, NULL), 0);
    closefrom(3);
    int records = filled_file(0, 0);
    CHECK_EQUAL(fcntl(records, F_SETFL, O_APPEND), 0);
    for (int i = 0; i < WORLDS; i++)
        create(&worlds[i], i, seed);
#pragma omp parallel num_threads(WORLDS)
    for (int round = 0, me = omp_get_thread_num(); round <= ROUNDS; round++) {
        struct world *world = &worlds[((uint64_t)(me + round * round / 3) + seed) % WORLDS];
        for (int i = 0; i < STEPS; i++)
            step(world);
        for (size_t offset = 0; round == ROUNDS && offset < SIZE; offset += 8 * PAGE)
            load_range(world, (struct iovec){world->memory + offset, 8 * PAGE});
        if (round % 8 == 0)
            append_together(records, me, round);
        BARRIER();
        if (me == round % WORLDS)
            use_descriptors(world);
        BARRIER();
    }
    for (int i = 0; i < WORLDS; i++)
        CHECK(fclose(worlds[i].log) == 0 && printf("world %d\n%s", i, worlds[i].text) > 0);
    return 0;
}
