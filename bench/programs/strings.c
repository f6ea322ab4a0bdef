/* newlib's string and memory functions on lines of text. */
#include <string.h>

#include "driver.h"

#define LINES 64
#define WIDTH 256
#define ROUNDS 10

static char lines[LINES][WIDTH], scratch[2 * WIDTH + 8];

int main(int argc, char **argv)
{
    choose_input(argc, argv);
    static const char letters[] = "etaoinshrdlcum  ";
    uint32_t checksum = 0;
    for (int i = 0; i < LINES; i++) {
        int length = 100 + (next_random() >> 17);
        for (int k = 0; k < length; k++)
            lines[i][k] = letters[next_random() >> 20];
    }
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < LINES; i++) {
            const char *line = lines[i], *other = lines[(i + round + 1) % LINES];
            size_t length = strlen(line);
            memset(scratch, 0, sizeof scratch);
            strcpy(scratch, line);
            checksum = mix(checksum, strcmp(scratch, line) == 0);
            strcat(scratch, other);
            memmove(scratch + 3, scratch, length);
            checksum = mix(checksum, memcmp(scratch + 3, line, length) == 0);
            const char *found = strstr(scratch, "the");
            checksum = mix(checksum, found ? found - scratch : 0);
            checksum = mix(checksum, strchr(scratch, '!') == NULL);
            checksum = mix(checksum, strcspn(line, "mu"));
            memcpy(scratch, other, length);
            checksum = mix(checksum, strlen(scratch));
        }
    return report("strings", checksum);
}
