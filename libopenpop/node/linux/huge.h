/* The system's setting for transparent huge pages. Only while the job starts, since it opens a file. */
#ifndef OPENPOP_LINUX_HUGE_H
#define OPENPOP_LINUX_HUGE_H

enum linux_huge_setting {
    LINUX_HUGE_NEVER,
    LINUX_HUGE_MADVISE,
    LINUX_HUGE_ALWAYS
};

enum linux_huge_setting linux_huge_read_setting(void);

#endif
