// Comes before generated code. Most of a lazy block's tests fail in any one clock, and a thousand
// jumps over idle logic cost more than the work that is done. So each body goes out of line.
#include "Vtop__pch.h"

#define if(...) if (__builtin_expect_with_probability(bool(__VA_ARGS__), true, 0.25))
