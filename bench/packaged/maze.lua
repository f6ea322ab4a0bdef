-- Recursion and arrays: digs a maze, solves it breadth first, and draws it.
local size, seed, open = 23, 7, {}
local steps = {1, -1, size, -size}

local function dig(cell)
  open[cell] = true
  seed = (seed * 69069 + 1) & 0xffffffff
  local first = seed >> 20
  for turn = 0, 3 do
    local step = steps[(first + turn) % 4 + 1]
    local beyond = cell + 2 * step
    if beyond > size and beyond < size * (size - 1) and beyond % size % 2 == 1 and not open[beyond] then
      open[cell + step] = true
      dig(beyond)
    end
  end
end

local function distance(from, to)
  local queue, seen = {from}, {[from] = 0}
  for _, cell in ipairs(queue) do
    for _, step in ipairs(steps) do
      if open[cell + step] and not seen[cell + step] then
        seen[cell + step], queue[#queue + 1] = seen[cell] + 1, cell + step
      end
    end
  end
  return seen[to]
end

for _ = 1, 2 do
  open = {}
  dig(size + 1)
  local picture = {}
  for cell = 0, size * size - 1 do picture[cell + 1] = open[cell] and " " or "#" end
  print(distance(size + 1, size * (size - 1) - 2), select(2, table.concat(picture):gsub("#+", "")))
end
