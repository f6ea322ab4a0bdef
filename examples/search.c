/* Counting the occurrences of phrases in English text, by plain comparison at each position. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define LENGTH 8192
#define ROUNDS 4

static const char *const phrases[8] = {
    "memory", "the loop", "branch table", "quickly", "clock signal", "program", "a counter", "zebra",
};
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

int count_matches(const char *haystack, int length, const char *needle, int needle_length)
{
    int matches = 0;
    for (int i = 0; i + needle_length <= length; i++) {
        int k = 0;
        while (k < needle_length && haystack[i + k] == needle[k])
            k++;
        if (k == needle_length)
            matches++;
    }
    return matches;
}

int main(int argc, char **argv)
{
    int training = argc > 1 && strcmp(argv[1], "training") == 0; /* a second input */
    uint32_t checksum = 0;
    write_text(training ? 105 : 5);
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < 8; i++) {
            int start = 64 * round, length = (int)strlen(phrases[i]);
            int matches = count_matches(text + start, LENGTH - start, phrases[i], length);
            checksum = checksum * 31 + (uint32_t)matches;
        }
    printf("search %08lx\n", (unsigned long)checksum);
    return 0;
}
