/* A JSON list of sensor readings, parsed by jsmn. */
#include <jsmn.h>

#include "driver.h"

#define RECORDS 24
#define ROUNDS 36

static char document[RECORDS * 128];
static jsmntok_t tokens[RECORDS * 16];

int main(int argc, char **argv)
{
    choose_input(argc, argv);
    uint32_t checksum = 0;
    int length = 0;
    for (int i = 0; i < RECORDS; i++) {
        unsigned value = next_random();
        length += sprintf(document + length,
                          "%c{\"id\": %d, \"name\": \"pressure sensor %x\", \"ok\": %s, "
                          "\"samples\": [%u, %u, %u]}\n",
                          i ? ',' : '[', i, value, value & 256 ? "true" : "false", value >> 12,
                          value & 4095, value >> 6 & 255);
    }
    document[length++] = ']';
    for (int round = 0; round < ROUNDS; round++) {
        jsmn_parser parser;
        jsmn_init(&parser);
        int count = jsmn_parse(&parser, document, length, tokens, RECORDS * 16);
        if (count < 0)
            return 1;
        for (int i = 0; i < count; i++)
            checksum = mix(checksum, tokens[i].type + tokens[i].end + tokens[i].size);
    }
    return report("jsmn", checksum);
}
