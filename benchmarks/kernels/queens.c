/* Counts the ways to place N queens, with a task for each move in the first rows.
 *
 *     queens [N [ROWS_WITH_TASKS]] */
#include "kernel.h"

#define MOST_QUEENS 18

static const long solutions[MOST_QUEENS] = {
    1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14200, 73712, 365596, 2279184, 14772512, 95815104, 666090624};

/* The squares of the next row that are attacked, as bits. */
struct board {
    unsigned whole_row, straight, left, right;
};

static unsigned free_squares(struct board board)
{
    return board.whole_row & ~(board.straight | board.left | board.right);
}

static struct board with_queen(struct board board, unsigned square)
{
    return (struct board){board.whole_row, board.straight | square, (board.left | square) << 1,
                          (board.right | square) >> 1};
}

static long count_alone(struct board board)
{
    long count = board.straight == board.whole_row;
    for (unsigned squares = free_squares(board); squares; squares &= squares - 1)
        count += count_alone(with_queen(board, squares & -squares));
    return count;
}

static long count_with_tasks(struct board board, long rows)
{
    if (rows == 0 || board.straight == board.whole_row)
        return count_alone(board);
    long counts[MOST_QUEENS] = {0}, count = 0;
    int moves = 0;
    for (unsigned squares = free_squares(board); squares; squares &= squares - 1, moves++) {
#pragma omp task shared(counts)
        counts[moves] = count_with_tasks(with_queen(board, squares & -squares), rows - 1);
    }
#pragma omp taskwait
    for (int move = 0; move < moves; move++)
        count += counts[move];
    return count;
}

int main(int argc, char **argv)
{
    kernel_usage(argc, argv, 2, "[N [ROWS_WITH_TASKS]]");
    long queens = kernel_number(argc, argv, 1, 15, MOST_QUEENS);
    long rows = kernel_number(argc, argv, 2, 6, MOST_QUEENS);
    long count = 0;

    double start = omp_get_wtime();
#pragma omp parallel
#pragma omp single
    count = count_with_tasks((struct board){.whole_row = (1U << queens) - 1}, rows);
    double seconds = omp_get_wtime() - start;

    kernel_expect("the number of solutions", (double)count, (double)solutions[queens - 1], 0);
    printf("%ld queens: %ld solutions\n", queens, count);
    kernel_report_time(seconds);
    return 0;
}
