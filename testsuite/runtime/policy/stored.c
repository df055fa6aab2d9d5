/* The calibration file and the file of decisions: version 1 of each, and damage to them. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "runtime/heap/heap.h"
#include "runtime/policy/calibration.h"
#include "runtime/policy/remember_file.h"
#include "support/unit.h"

#define PROGRAM "id-9f3903827aa76488a571acfa5e32b5770aeb1f2d"
#define ROOM 2048

static struct topo_domain items[] = {{.node = 0, .cpu_count = 16, .cache_kib = 1024},
                                     {.node = 1, .cpu_count = 96, .cache_kib = 341}};
static const struct topo_domains domains = {.count = 2, .node_count = 2, .items = items};

static char path[] = "stored-XXXXXX";
static char warning[ROOM];
static struct policy_calibration calibration;
static struct policy_decisions decisions;

struct kind {
    const char *fixture;
    bool (*read)(void);
};

static bool read_calibration(void)
{
    return policy_calibration_read(path, &domains, &calibration);
}

static bool read_decisions(void)
{
    for (struct policy_remembered_loop *loop; (loop = decisions.loops) != NULL; heap_free(loop))
        decisions.loops = loop->next;
    decisions = (struct policy_decisions){.domains = &domains, .program = PROGRAM};
    return policy_decisions_read(path, &decisions) == POLICY_STORED_READ;
}

static const struct kind kinds[] = {{"runtime/policy/calibration-1.txt", read_calibration},
                                    {"runtime/policy/decisions-1.txt", read_decisions}};

static void load(const char *name, char text[ROOM])
{
    FILE *in = fopen(name, "r");
    assert_non_null(in);
    text[fread(text, 1, ROOM - 1, in)] = '\0';
    assert_int_equal(fclose(in), 0);
}

static void load_fixture(const struct kind *kind, char text[ROOM])
{
    char name[PATH_MAX];
    const char *top = getenv("TOP_SRCDIR");
    assert_non_null(top);
    (void)snprintf(name, sizeof name, "%s/testsuite/%s", top ? top : "", kind->fixture);
    load(name, text);
}

/* A file is taken in silence, or refused with a warning. */
static bool accepts(const struct kind *kind, const char *text, size_t size)
{
    /* Emptying the old one would wait for the disk. */
    unlink(path);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    assert_int_equal(write(file, text, size), size);
    close(file);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    int errors = dup(STDERR_FILENO);
    dup2(ends[1], STDERR_FILENO);
    bool accepted = kind->read();
    dup2(errors, STDERR_FILENO);
    close(errors);
    close(ends[1]);
    ssize_t length = read(ends[0], warning, ROOM - 1);
    close(ends[0]);
    warning[BASE_MAX(length, 0)] = '\0';
    assert_int_equal(accepted, length == 0);
    return accepted;
}

static void expect_refusal(const struct kind *kind, const char *part, const char *replacement,
                           const char *cause)
{
    char text[ROOM];
    char changed[ROOM];
    load_fixture(kind, text);
    const char *found = strstr(text, part);
    assert_non_null(found);
    int size =
        snprintf(changed, ROOM, "%.*s%s%s", (int)(found - text), text, replacement, found + strlen(part));
    assert_false(accepts(kind, changed, size));
    if (!strstr(warning, cause))
        fail_msg("with '%s' for '%s': %s", replacement, part, warning);
}

static void reads_and_writes_a_version_1_calibration(void **state)
{
    (void)state;
    char text[ROOM];
    char written[ROOM];
    load_fixture(&kinds[0], text);
    assert_true(accepts(&kinds[0], text, strlen(text)));
    assert_int_equal(calibration.fault_cost_ns, 30000);
    assert_int_equal(calibration.bytes_per_second, 4200000000);
    assert_int_equal(calibration.break_even_ns, 100000);
    assert_int_equal(calibration.spin_ns, 2070400);
    assert_float_equal(calibration.speeds[1], 0.25, 0);
    assert_int_equal(unlink(path), 0);
    assert_true(policy_calibration_write(path, &domains, &calibration));
    load(path, written);
    assert_string_equal(written, text);
}

static void reads_and_writes_version_1_decisions(void **state)
{
    (void)state;
    char text[ROOM];
    char written[ROOM];
    load_fixture(&kinds[1], text);
    assert_true(accepts(&kinds[1], text, strlen(text)));
    assert_int_equal(decisions.placement.nodes.words[0], 3);
    assert_float_equal(decisions.placement.speedup, 1.6, 1e-6);
    assert_int_equal(decisions.region_count, 1);
    assert_int_equal(decisions.regions[0].offset, 4608);
    assert_int_equal(decisions.regions[0].placement.nodes.words[0], 2);
    const struct policy_remembered_loop *second = decisions.loops->next;
    assert_int_equal(second->offset, 5120);
    assert_int_equal(second->threads[1], 96);
    assert_int_equal(second->outcome.mode, POLICY_PLAN);
    assert_int_equal(second->outcome.node, 0);
    assert_int_equal(second->outcome.criterion, POLICY_BY_CACHE);
    assert_float_equal(second->outcome.speeds[1], 0.4, 1e-6);
    assert_int_equal(second->next->outcome.mode, POLICY_POOL);
    assert_int_equal(unlink(path), 0);
    policy_decisions_write(path, &decisions);
    load(path, written);
    assert_string_equal(written, text);
}

static void every_cut_and_every_stray_byte_is_damage(void **state)
{
    (void)state;
    for (const struct kind *kind = kinds; kind < kinds + BASE_COUNT(kinds); kind++) {
        char text[ROOM];
        load_fixture(kind, text);
        size_t size = strlen(text);
        for (size_t at = 1; at < size - 1; at++) {
            assert_false(accepts(kind, text, at));
            assert_non_null(strstr(warning, "damaged"));
            char kept = text[at];
            text[at] = '\0';
            assert_false(accepts(kind, text, size));
            text[at] = kept;
        }
    }
    assert_null(decisions.loops);
}

static void each_refusal_names_its_cause(void **state)
{
    (void)state;
    for (const struct kind *kind = kinds; kind < kinds + BASE_COUNT(kinds); kind++) {
        expect_refusal(kind, " 1\n", " 2 of a new shape\n",
                       "format version 2, and this libopenpop reads up to version 1");
        expect_refusal(kind, "openpop ", "openpop other ", "another kind of file");
        expect_refusal(kind, "domain 1 96 341\n", "", "other nodes: its nodes and domains number 1 and 1");
        expect_refusal(kind, "domain 1 96", "domain 1 48", "other nodes");
        expect_refusal(kind, "domain 1 96 341", "domain 1 96 512", "other nodes");
        expect_refusal(kind, "speeds 1.000000", "speeds 0", "damaged at line");
        expect_refusal(kind, "speeds 1.000000", "speeds nan", "damaged at line");
        expect_refusal(kind, "speeds 1.000000", "speeds 1 1", "damaged at line");
        expect_refusal(kind, "end\n", "end\nmore\n", "damaged");
    }
    expect_refusal(&kinds[0], "30000", "-5", "damaged at line 4");
    expect_refusal(&kinds[0], "speeds 1.000000 0.250000\n", "", "damaged");
    expect_refusal(&kinds[1], "program id-9", "program id-8", "another program");
    expect_refusal(&kinds[1], "nodes 0 1", "nodes 0 2", "damaged at line 5");
    expect_refusal(&kinds[1], "0.98 nodes 1", "0.98 nodes", "damaged at line 6");
    expect_refusal(&kinds[1], "node 0 cache", "node 2 cache", "damaged at line 8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_and_writes_a_version_1_calibration),
        cmocka_unit_test(reads_and_writes_version_1_decisions),
        cmocka_unit_test(every_cut_and_every_stray_byte_is_damage),
        cmocka_unit_test(each_refusal_names_its_cause),
    };
    close(mkstemp(path));
    int status = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return status;
}
