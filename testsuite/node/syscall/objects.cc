/* C++ across nodes, and what a thread keeps when it moves. */
#include <cfenv>
#include <condition_variable>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include "cases.h"
#include "library.h"

namespace
{

struct farewell {
    std::vector<std::string> words{"static"};
    ~farewell()
    {
        for (const std::string &word : words)
            std::cout << word << ' ';
        std::cout << "end" << std::endl;
    }
} at_exit;

void containers()
{
    static std::map<int, std::string> *map;
    AWAY map = new std::map<int, std::string>;
    IN_TURN for (int i = 0; i < 100; i++) map->emplace(turn * 100 + i, std::string(size_t(i), 'x'));
    BETWEEN CHECK(map->size() == TEAM * 100 && map->at(299).size() == 99);
    AT_HOME delete map;
    AWAY at_exit.words.emplace_back("away");
}

void local_static()
{
    static int runs;
    static int value = (nap_ms(5), ++runs);
    CHECK_EQUAL(value, 1);
}

void exceptions()
{
    static std::exception_ptr thrown;
    AWAY
    try {
        (void)std::vector<int>().at(1);
    } catch (const std::out_of_range &) {
        thrown = std::current_exception();
    }
    IN_TURN
    try {
        CHECK(thrown);
        std::rethrow_exception(thrown);
    } catch (const std::logic_error &error) {
        CHECK(strstr(error.what(), "range"));
    }
}

void streams()
{
    static std::fstream file;
    AWAY file.open("stream", std::ios::in | std::ios::out | std::ios::trunc);
    IN_TURN file << turn << ' ', std::cout << turn << ' ';
    BETWEEN file.seekg(0);
    int number = -1;
    IN_TURN CHECK(file >> number && number == turn);
}

void threads()
{
    static std::future<int> answer;
    static std::thread thread;
    static std::promise<int> question;
    AWAY
    {
        std::packaged_task<int()> task([] {
            check_away();
            return question.get_future().get() + 1;
        });
        answer = task.get_future();
        thread = std::thread(std::move(task));
    }
    AT_HOME question.set_value(41);
    BETWEEN CHECK_EQUAL(answer.get(), 42);
    AT_HOME thread.join();
}

/* For the whole team: every thread but the first visits each node, and ends where it began. */
template <typename Check> void tour(Check check)
{
    int start = node_now();
    for (int step = 1; step <= nodes; step++) {
        int node = omp_get_thread_num() == 0 ? 0 : (start + step) % nodes, domain = 0;
        while (nodes > 1 && openpop_get_domain_node(domain) != node)
            CHECK(++domain < openpop_get_num_domains());
        if (nodes > 1 && omp_get_thread_num() != 0)
            CHECK_EQUAL(openpop_move_to_domain(domain), 0);
        BARRIER();
        CHECK_EQUAL(node_now(), node);
        check();
    }
}

void keeps_identity()
{
    static pthread_key_t key;
    static thread_local std::string name;
    AWAY CHECK_EQUAL(pthread_key_create(&key, nullptr), 0);
    BARRIER();
    int me = omp_get_thread_num();
    pthread_t self = pthread_self();
    pid_t process = getpid(), thread = gettid();
    name = std::string(100, char('a' + me));
    CHECK_EQUAL(pthread_setspecific(key, &me) | fesetround(FE_UPWARD), 0);
    errno = 1000 + me;
    tour([&] {
        CHECK_EQUAL(errno, 1000 + me);
        CHECK(pthread_getspecific(key) == &me && name[99] == 'a' + me && fegetround() == FE_UPWARD);
        CHECK(pthread_equal(self, pthread_self()) && getpid() == process && gettid() == thread);
    });
    CHECK_EQUAL(fesetround(FE_TONEAREST), 0);
}

void keeps_mutexes()
{
    pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_t checking = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    CHECK_EQUAL(pthread_mutex_lock(&recursive) | pthread_mutex_lock(&checking), 0);
    tour([&] {
        CHECK(pthread_mutex_trylock(&recursive) == 0 && pthread_mutex_unlock(&recursive) == 0);
        CHECK_EQUAL(pthread_mutex_lock(&checking), EDEADLK);
        CHECK(pthread_mutex_unlock(&checking) == 0 && pthread_mutex_lock(&checking) == 0);
    });
    CHECK_EQUAL(pthread_mutex_unlock(&recursive) | pthread_mutex_unlock(&checking), 0);
    CHECK_EQUAL(pthread_mutex_unlock(&recursive), EPERM);
}

void keeps_opened_tls()
{
    static library *opened;
    void *handle;
    AWAY CHECK((opened = library_open(program, &handle)));
    BARRIER();
    long mine = *opened->own_word() += omp_get_thread_num();
    tour([&] { CHECK_EQUAL(*opened->own_word(), mine); });
}

struct tours_while_unwinding {
    ~tours_while_unwinding()
    {
        tour([] { CHECK_EQUAL(std::uncaught_exceptions(), 1); });
    }
};

void keeps_exceptions()
{
    int caught = -1;
    try {
        try {
            tours_while_unwinding guard;
            throw omp_get_thread_num();
        } catch (...) {
            tour([] { CHECK(std::current_exception()); });
            throw;
        }
    } catch (int number) {
        caught = number;
    }
    CHECK_EQUAL(caught, omp_get_thread_num());
}

void *read_for_ever(void *ended)
{
    std::shared_ptr<void> guard(ended, [](void *flag) { *static_cast<bool *>(flag) = true; });
    int ends[2];
    CHECK_EQUAL(pipe(ends), 0);
    CHECK(read(ends[0], ends, 1) > 1);
    return nullptr;
}

/* The unwinder must find its way out of whatever stands in for libc's function. */
void cancels_a_read()
{
    IN_TURN
    {
        bool ended = false;
        void *result = nullptr;
        pthread_t thread;
        CHECK_EQUAL(pthread_create(&thread, nullptr, read_for_ever, &ended), 0);
        nap_ms(5);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED && ended);
    }
}

} // namespace

int main(int argc, char **argv)
{
    static const test_case cases[] = {CASE(containers),    CASE(local_static),     CASE(exceptions),
                                      CASE(streams),       CASE(threads),          CASE(keeps_identity),
                                      CASE(keeps_mutexes), CASE(keeps_opened_tls), CASE(keeps_exceptions),
                                      CASE(cancels_a_read)};
    return RUN_CASES(cases);
}
