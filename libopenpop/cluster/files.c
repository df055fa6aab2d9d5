#include "cluster/files.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "os/raw.h"

#include <sys/mman.h>

/* Views lie above the anchors, where they take no address that the program may count on. */
#define VIEWS (BASE_BARE_ANCHORS + (BASE_BARE_END - BASE_BARE_ANCHORS) / 2)
/* Four times the kernel's default limit of mappings. */
#define FILES_MAX (1 << 18)

static struct cluster_file *files;
static size_t count;
static uint64_t next_view = VIEWS;

uint64_t cluster_files_view(int descriptor, uint64_t offset, uint64_t size)
{
    if (size > BASE_BARE_END - next_view)
        next_view = VIEWS;
    if (size > BASE_BARE_END - VIEWS)
        return 0;
    long view =
        OS_RAW(SYS_mmap, next_view, size, PROT_READ, MAP_PRIVATE | MAP_FIXED_NOREPLACE, descriptor, offset);
    next_view += size;
    return os_raw_failed(view) ? 0 : (uint64_t)view;
}

void cluster_files_note(struct cluster_file file)
{
    if (!files)
        files = base_bare_map(FILES_MAX * sizeof *files);
    if (count == FILES_MAX)
        base_bare_fatal("the program has more than %d writable mappings of files", FILES_MAX);
    if (file.start < file.end)
        files[count++] = file;
}

/* Empty if they do not overlap. */
static struct cluster_file within(struct cluster_file file, uint64_t start, uint64_t end)
{
    start = BASE_MAX(file.start, start);
    return (struct cluster_file){start, BASE_MIN(file.end, end),
                                 file.view ? file.view + (start - file.start) : 0};
}

void cluster_files_forget(uint64_t start, uint64_t end)
{
    for (size_t i = count; i-- > 0;) {
        struct cluster_file file = files[i], gone = within(file, start, end);
        if (gone.start >= gone.end)
            continue;
        if (gone.view)
            OS_RAW(SYS_munmap, gone.view, gone.end - gone.start);
        files[i] = files[--count];
        cluster_files_note(within(file, 0, start));
        cluster_files_note(within(file, end, UINT64_MAX));
    }
}

bool cluster_files_find(uint64_t start, uint64_t end, struct cluster_file *part)
{
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        struct cluster_file overlap = within(files[i], start, end);
        if (overlap.start < overlap.end) {
            *part = overlap;
            end = overlap.start;
            found = true;
        }
    }
    return found;
}
