/* A uthash table with string keys: insert, look up, sort and delete. */
#include <uthash.h>

#include "driver.h"

#define ITEMS 1500
#define LOOKUPS 14000

struct item {
    char key[20];
    uint32_t hits;
    UT_hash_handle hh;
};

static struct item items[ITEMS];

static int by_hits(const struct item *a, const struct item *b)
{
    return (a->hits > b->hits) - (a->hits < b->hits);
}

int main(int argc, char **argv)
{
    choose_input(argc, argv);
    struct item *table = NULL, *item, *next;
    uint32_t checksum = 0;
    for (int i = 0; i < ITEMS; i++) {
        int length = 6 + (next_random() >> 21);
        for (int k = 0; k < length; k++)
            items[i].key[k] = (char)('a' + (next_random() >> 20));
        if (i % 4) /* the rest are looked up in vain */
            HASH_ADD_STR(table, key, &items[i]);
    }
    for (int i = 0; i < LOOKUPS; i++) {
        HASH_FIND_STR(table, items[(next_random() >> 8) * ITEMS >> 16].key, item);
        if (item)
            item->hits++;
    }
    HASH_SORT(table, by_hits);
    HASH_ITER(hh, table, item, next) {
        checksum = mix(mix(checksum, item->hits), item - items);
        HASH_DEL(table, item);
    }
    return report("uthash", checksum);
}
