/* A program that knows only libc, for libopenpop-malloc.so. An argument names a mistake to make. */
#include "support/check.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define CHECK_REFUSED(call, error) (errno = 0, CHECK((call) == NULL), CHECK_EQUAL(errno, error))

/* Hidden from the compiler, which would warn. */
static volatile size_t too_much = SIZE_MAX;
static void (*volatile release)(void *) = free;

static char *early_block;

static void before_constructors(void)
{
    early_block = strdup("early");
}

static void (*const preinit)(void) __attribute__((used, section(".preinit_array"))) = before_constructors;

static void check_block(void *block, size_t alignment, size_t size)
{
    CHECK(block);
    CHECK_EQUAL((uintptr_t)block % alignment, 0);
    CHECK(malloc_usable_size(block) >= size);
    memset(block, 1, malloc_usable_size(block));
    errno = EDOM;
    free(block);
    CHECK_EQUAL(errno, EDOM);
}

static void check_family(void)
{
    size_t page = (size_t)getpagesize();
    check_block(malloc(0), 16, 0); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
    check_block(realloc(NULL, 0), 16, 0);
    check_block(reallocarray(malloc(8), 1000, 50), 16, 50000);
    check_block(aligned_alloc(512, 100), 512, 100);
    check_block(memalign(page - 1, 100), page, 100);
    check_block(valloc(1), page, 1);
    check_block(pvalloc(page + 1), page, 2 * page);
    void *block = NULL;
    CHECK_EQUAL(posix_memalign(&block, 1 << 20, 10), 0);
    check_block(block, 1 << 20, 10);
    for (size_t size = 8; size < 1 << 20; size *= 3) {
        check_block(malloc(size), 16, size);
        char *zeroes = calloc(size, 1);
        CHECK_EQUAL(zeroes[0] | zeroes[size - 1], 0);
        free(zeroes);
    }
    CHECK(realloc(malloc(1), 0) == NULL);
    CHECK_EQUAL(malloc_usable_size(NULL), 0);
    ((void (*)(void *, size_t))dlsym(RTLD_DEFAULT, "free_sized"))(block = malloc(80), 80);
    CHECK(malloc(80) == block);
    ((void (*)(void *, size_t, size_t))dlsym(RTLD_DEFAULT, "free_aligned_sized"))(block, 16, 80);
    CHECK(malloc(80) == block);
    check_block(malloc(100000), 16, 100000);
    CHECK_EQUAL(malloc_trim(0), 1);
    CHECK_EQUAL(malloc_trim(0), 0);
}

static void check_refusals(void)
{
    CHECK_REFUSED(malloc(too_much), ENOMEM);
    CHECK_REFUSED(calloc(too_much / 2 + 2, 2), ENOMEM);
    CHECK_REFUSED(reallocarray(NULL, too_much / 2 + 2, 2), ENOMEM);
    CHECK_REFUSED(pvalloc(too_much), ENOMEM);
    CHECK_REFUSED(memalign(too_much, 1), EINVAL);
    void *block = &block;
    CHECK_EQUAL(posix_memalign(&block, 4, 1), EINVAL);
    CHECK_EQUAL(posix_memalign(&block, 24, 1), EINVAL);
    CHECK_EQUAL(posix_memalign(&block, 64, too_much), ENOMEM);
    CHECK(block == &block);
}

/* Fills the address space that is allowed, and returns how many MiB fitted. */
static size_t exhaust(size_t size)
{
    size_t count = 0;
    void **list = NULL;
    for (void **block; (block = malloc(size)); list = block, count++)
        *block = list;
    CHECK_EQUAL(errno, ENOMEM);
    for (void **next; list; list = next) {
        next = *list;
        free(list);
    }
    return count * size >> 20;
}

static void check_running_out(void)
{
    CHECK_EQUAL(setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}), 0);
    /* qemu-user takes the limit and ignores it. This would then fill the whole machine. */
    struct rlimit limit;
    CHECK_EQUAL(getrlimit(RLIMIT_AS, &limit), 0);
    if (limit.rlim_cur != 256 << 20)
        return;
    CHECK(exhaust(16000) > 150);
    CHECK(exhaust(1 << 20) > 150);
    CHECK(exhaust(40 << 20) > 150);
}

static void *release_on_thread(void *block)
{
    release(block);
    return NULL;
}

static void make_mistake(const char *name, size_t size)
{
    char *neighbour = malloc(size);
    char *block = malloc(size);
    if (strcmp(name, "twice") == 0) {
        release(block);
    } else if (strcmp(name, "elsewhere") == 0) {
        pthread_t thread;
        CHECK_EQUAL(pthread_create(&thread, NULL, release_on_thread, block), 0);
        pthread_join(thread, NULL);
    } else {
        release(strcmp(name, "inside") == 0 ? block + 16 : (char *)&size);
    }
    release(block);
    release(neighbour);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        make_mistake(argv[1], strtoul(argv[2], NULL, 10));
        return EXIT_SUCCESS;
    }
    /* glibc's block would have 24 bytes. */
    CHECK_EQUAL(malloc_usable_size(early_block), 16);
    free(early_block);
    /* The loader allocates and frees here. */
    CHECK_EQUAL(dlclose(dlopen("libm.so.6", RTLD_NOW)), 0);
    check_family();
    check_refusals();
    check_running_out();
    return EXIT_SUCCESS;
}
