/* Runs a fuzzer on seeded random inputs. SEEDS and FIRST_SEED choose others. */
#include "fuzz/fuzz.h"

#include "support/random.h"

enum {
    INPUT_WORDS = 64
};

static uint64_t number_in(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

int main(void)
{
    uint64_t first = number_in("FIRST_SEED", 1), count = number_in("SEEDS", 10000);
    for (uint64_t seed = first; seed < first + count; seed++) {
        uint64_t input[INPUT_WORDS], state = seed;
        for (size_t i = 0; i < INPUT_WORDS; i++)
            input[i] = unit_random(&state);
        LLVMFuzzerTestOneInput((const uint8_t *)input, sizeof input);
    }
    fuzz_check_reach();
    return 0;
}
