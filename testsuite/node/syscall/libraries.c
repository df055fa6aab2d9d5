/* The program's own shared libraries, and the state that libc keeps. Built as a PIE and not. */
#include <locale.h>

#include "cases.h"
#include "library.h"

static struct library *opened;
static void *handle;

static void use(struct library *library)
{
    IN_TURN CHECK_EQUAL(library->data++, 5 + turn);
    CHECK_EQUAL(*library->own_word(), 7);
    *library->own_word() = omp_get_thread_num();
    IN_TURN CHECK_EQUAL(*library->own_word(), turn);
    AWAY library->add_up(10);
    IN_TURN CHECK_EQUAL(*library->total, 1055);
}

static void linked_library(void)
{
    use(&linked);
}

/* Each load begins afresh, most likely at the same address. */
static void open_and_close(void)
{
    for (int round = 0; round < 3; round++) {
        AWAY CHECK((opened = library_open(program, &handle)));
        BARRIER();
        use(opened);
        BETWEEN CHECK_EQUAL(dlclose(handle), 0);
    }
    AWAY CHECK(!dlopen("./missing.so", RTLD_NOW) && strstr(dlerror(), "missing.so"));
}

static void system_library(void)
{
    static double (*root)(double);
    AWAY CHECK((handle = dlopen("libm.so.6", RTLD_LAZY)) &&
               (root = (double (*)(double))dlsym(handle, "sqrt")));
    IN_TURN CHECK(root(49) == 7);
}

static void random_numbers(void)
{
    static int wanted[TEAM];
    AT_HOME
    {
        srand(3);
        for (int i = 0; i < TEAM; i++)
            wanted[i] = rand();
    }
    AWAY srand(3);
    IN_TURN CHECK_EQUAL(rand(), wanted[turn]);
}

static void environment(void)
{
    AWAY CHECK(getenv("TOP_SRCDIR") && setenv("SET_AWAY", "one", 1) == 0);
    IN_TURN CHECK(getenv("SET_AWAY") && strcmp(getenv("SET_AWAY"), "one") == 0);
    BETWEEN CHECK_EQUAL(unsetenv("SET_AWAY"), 0);
    IN_TURN CHECK(!getenv("SET_AWAY"));
}

static void hidden_state(void)
{
    static char words[] = "x a b c";
    AWAY CHECK(strtok(words, " ") && setlocale(LC_ALL, "C.UTF-8"));
    IN_TURN CHECK(*strtok(NULL, " ") == 'a' + turn && MB_CUR_MAX > 1);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(linked_library), CASE(open_and_close), CASE(system_library),
                                             CASE(random_numbers), CASE(environment),    CASE(hidden_state)};
    RUN_CASES(cases);
    *linked.total = 0;
    CHECK_EQUAL(linked.add_up(100), nodes - 1);
    CHECK_EQUAL(*linked.total, 5050);
    for (int round = 0; round < 2; round++) {
        CHECK((opened = library_open(program, &handle)));
        CHECK_EQUAL(opened->add_up(100), nodes - 1);
        CHECK(*opened->total == 1000 + 5050 && dlclose(handle) == 0);
    }
    return 0;
}
