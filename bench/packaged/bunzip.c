/* Decompresses a file with libbzip2, which checks its CRC. */
#include <bzlib.h>

#include "whole_file.h"

int main(int count, char **arguments)
{
    size_t length;
    unsigned room = MOST_BYTES;
    char *packed = whole_file(arguments[1], &length);
    if (BZ2_bzBuffToBuffDecompress(malloc(room), &room, packed, length, 0, 0) != BZ_OK)
        return 1;
    printf("%u\n", room);
    return 0;
}
