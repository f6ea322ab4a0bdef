#include <stdio.h>

unsigned data[500];

__attribute__((noinline)) void halve(unsigned round) {
    for (int i = 0; i < 500; i++) data[i] = (data[i] >> 1) + round + i;
}

int main(void) {
    for (unsigned round = 0; round < 40; round++) halve(round);
    puts("done");
    return 3;
}
