-- Records, strings and sorting: a stock list with random orders.
local seed = 1
local function random(n)
  seed = (seed * 1103515245 + 12345) & 0x7fffffff
  return (seed >> 8) % n + 1
end

local stock, names = {}, {}
for i = 1, 120 do
  names[i] = "part" .. random(9000)
  stock[names[i]] = {count = random(50), price = random(400)}
end

local takings = 0
for _ = 1, 1200 do
  local item, wanted = stock[names[random(#names)]], random(6)
  if item.count < wanted then item.count = item.count + 20 end
  item.count, takings = item.count - wanted, takings + wanted * item.price
end

table.sort(names, function(a, b) return stock[a].count < stock[b].count end)
print(takings, stock[names[1]].count, #table.concat(names, ","):upper())
