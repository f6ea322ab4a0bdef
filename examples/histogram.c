/* How often each character occurs in English text. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define LENGTH 8192
#define ROUNDS 70

static uint32_t counts[256];
static const char *const words[32] = {
    "the",    "of",     "and",    "to",      "in",     "a",       "is",      "that",
    "for",    "it",     "with",   "as",      "on",     "be",      "at",      "by",
    "loop",   "branch", "memory", "program", "array",  "counter", "between", "little",
    "signal", "table",  "clock",  "address", "follow", "runs",    "quickly", "through",
};
static char text[LENGTH + 1];

void write_text(uint32_t seed)
{
    int at = 0;
    while (at < LENGTH) {
        seed = seed * 1664525 + 1013904223;
        for (const char *letter = words[seed >> 27]; *letter && at < LENGTH; letter++)
            text[at++] = *letter;
        if (at < LENGTH)
            text[at++] = ' ';
    }
}

void histogram(uint32_t *bins, const char *data, int length)
{
    for (int i = 0; i < length; i++)
        bins[(uint8_t)data[i]]++;
}

int main(int argc, char **argv)
{
    int training = argc > 1 && strcmp(argv[1], "training") == 0; /* a second input */
    uint32_t checksum = 0;
    write_text(training ? 105 : 5);
    for (int round = 0; round < ROUNDS; round++) {
        memset(counts, 0, sizeof counts);
        histogram(counts, text + round, LENGTH - round);
        for (int i = 0; i < 256; i++)
            checksum = checksum * 31 + counts[i];
    }
    printf("histogram %08lx\n", (unsigned long)checksum);
    return 0;
}
