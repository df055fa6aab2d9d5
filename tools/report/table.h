/* The report's containers: arrays that grow, and a hash table with a limit. */
#ifndef OPENPOP_TOOLS_REPORT_TABLE_H
#define OPENPOP_TOOLS_REPORT_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define TABLE_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Adds a zeroed item to an array that has only ever grown by this, and returns its address. */
#define TABLE_APPEND(array, count)                                                                           \
    ((array) = report_table_grow(array, count, sizeof *(array)), &(array)[(count)++])
void *report_table_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

#define TABLE_SORT(array, count, order) ((count) > 1 ? qsort(array, count, sizeof *(array), order) : (void)0)

/* For items that begin with a uint64_t: their order by it, and how many of a sorted array are at most `word`.
 */
int report_table_by_first_word(const void *left, const void *right);
#define TABLE_UP_TO(array, count, word) report_table_up_to(array, count, sizeof *(array), word)
size_t report_table_up_to(const void *array, size_t count, size_t size, uint64_t word);

/* Items begin with their key, which is whole uint64_ts. They lie in `items` in the order in which they were
 * added, and move when one is added. */
struct table {
    size_t item_size;
    size_t key_words;
    size_t limit;
    void *items;
    size_t count;
    uint32_t *slots; /* an item's index plus 1 */
    size_t slot_count;
    bool overflowed;
};

#define TABLE_OF(type, words, most)                                                                          \
    {                                                                                                        \
        .item_size = sizeof(type), .key_words = (words), .limit = (most)                                     \
    }

void *report_table_find(const struct table *table, const void *key);

/* A new item is zero but for its key. Returns NULL for a new key once the table is full. */
void *report_table_add(struct table *table, const void *key);

/* For items that must not move: the table holds a key of two words and a pointer. */
struct table_link {
    uint64_t key[2];
    void *target;
};

#define TABLE_OF_LINKS(most) TABLE_OF(struct table_link, 2, most)

/* The target for that key, which is `size` zeroed bytes at first. NULL for a new key once the table is full.
 */
void *report_table_intern(struct table *links, uint64_t first, uint64_t second, size_t size);

uint64_t report_table_hash(const void *key, size_t words);

#endif
