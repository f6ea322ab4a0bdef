/* Counts the matches of each pattern in a file, with PCRE2's backtracking matcher. */
#include <pcre2.h>

#include "whole_file.h"

int main(int count, char **arguments)
{
    size_t length, at;
    PCRE2_SPTR text = whole_file(arguments[1], &length);
    pcre2_match_data *match = pcre2_match_data_create(8, NULL);
    for (int i = 2; i < count; i++) {
        int error, matches = 0;
        pcre2_code *pattern =
            pcre2_compile((PCRE2_SPTR)arguments[i], PCRE2_ZERO_TERMINATED, 0, &error, &at, NULL);
        if (!pattern)
            return 1;
        for (at = 0; pcre2_match(pattern, text, length, at, PCRE2_NOTEMPTY, match, NULL) > 0;) {
            at = pcre2_get_ovector_pointer(match)[1];
            matches++;
        }
        printf("%d\n", matches);
    }
    return 0;
}
