#include <stdio.h>
#include <stdlib.h>

#define MOST_BYTES (1 << 20)

/* Exits if the file cannot be read. */
static inline void *whole_file(const char *name, size_t *length)
{
    FILE *file = fopen(name, "rb");
    void *content = malloc(MOST_BYTES);
    if (!file || !content || setvbuf(file, NULL, _IONBF, 0))
        exit(2);
    *length = fread(content, 1, MOST_BYTES, file);
    if (!feof(file))
        exit(2);
    return content;
}
