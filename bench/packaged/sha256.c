/* The SHA-256 of a file, by Mbed TLS. */
#include <mbedtls/sha256.h>

#include "whole_file.h"

int main(int count, char **arguments)
{
    size_t length;
    unsigned char digest[32], *content = whole_file(arguments[1], &length);
    mbedtls_sha256(content, length, digest, 0);
    for (int i = 0; i < 32; i++)
        printf("%02x", digest[i]);
    putchar('\n');
    return 0;
}
