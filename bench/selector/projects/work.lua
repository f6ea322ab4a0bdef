local words, counts = {}, {}
for i = 1, 400 do words[i] = string.format("%x", i * 7919 % 257) end
table.sort(words)
for _, word in ipairs(words) do counts[word] = (counts[word] or 0) + 1 end
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
print(fib(16), counts["10"], #table.concat(words, " "):gsub("%d+", "n"))
