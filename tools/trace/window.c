#include "tools/trace/window.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"

#define MOST_RECORDS (1U << 17)
#define MOST_BYTES (24U << 20)

struct trace_held {
    uint64_t time, number;
    union trace_record *record;
};

static bool is_earlier(const struct trace_held *a, const struct trace_held *b)
{
    return a->time != b->time ? a->time < b->time : a->number < b->number;
}

bool trace_window_is_full(const struct trace_window *window)
{
    return window->count == MOST_RECORDS || window->bytes >= MOST_BYTES;
}

static void rise(struct trace_held *heap, size_t hole, struct trace_held held)
{
    for (; hole > 0 && is_earlier(&held, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = held;
}

void trace_window_add(struct trace_window *window, const union trace_record *record)
{
    if (!window->heap)
        window->heap = base_alloc(MOST_RECORDS, sizeof *window->heap);
    struct trace_held held = {.time = record->head.kind == TRACE_END ? UINT64_MAX : record->head.time,
                              .number = window->added++,
                              .record =
                                  memcpy(base_resize(NULL, 1, record->head.size), record, record->head.size)};
    window->bytes += record->head.size;
    rise(window->heap, window->count++, held);
}

const union trace_record *trace_window_take(struct trace_window *window)
{
    free(window->taken);
    window->taken = NULL;
    if (window->count == 0)
        return NULL;
    struct trace_held *heap = window->heap;
    window->taken = heap[0].record;
    window->bytes -= window->taken->head.size;
    /* The last entry is among the latest, so it is quickest to put it in from the bottom. */
    size_t hole = 0, last = --window->count;
    for (size_t child; (child = 2 * hole + 1) < last; hole = child) {
        child += child + 1 < last && is_earlier(&heap[child + 1], &heap[child]);
        heap[hole] = heap[child];
    }
    rise(heap, hole, heap[last]);
    return window->taken;
}

void trace_window_clear(struct trace_window *window)
{
    for (size_t i = 0; i < window->count; i++)
        free(window->heap[i].record);
    free(window->heap);
    free(window->taken);
    *window = (struct trace_window){0};
}
