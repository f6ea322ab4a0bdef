/* newlib's qsort and bsearch on random words. */
#include <stdlib.h>

#include "driver.h"

#define COUNT 2048
#define ROUNDS 5

static int32_t values[COUNT];

static int compare(const void *left, const void *right)
{
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    choose_input(argc, argv);
    uint32_t checksum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++)
            values[i] = (int32_t)(next_random() >> 10);
        qsort(values, COUNT, sizeof values[0], compare);
        for (int i = 0; i < COUNT; i++)
            checksum = mix(checksum, (uint32_t)values[i]);
        for (int32_t key = 0; key < 16384; key += 64)
            checksum = mix(checksum, bsearch(&key, values, COUNT, sizeof key, compare) != NULL);
    }
    return report("qsort", checksum);
}
