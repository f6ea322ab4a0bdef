// For A*: the fewest wires, and the least delay, from each track near a tile to some of its pins.
#pragma once

#include <queue>

#include "chip.h"

class Lookahead {
 public:
  struct Cost {
    int16_t wires = 8, delay = 2000;  // for a track that the search did not reach
  };

  // The tracks repeat from tile to tile, so one search, back from a tile in the middle, serves all.
  Lookahead(const Chip &chip, const std::vector<std::string> &pins)
      : costs(SIDE * SIDE * chip.track_kinds), kinds(chip.track_kinds) {
    search(chip, pins, &Cost::wires);
    search(chip, pins, &Cost::delay);
  }

  // `kind` is a track's, or else this is a pin's wire and only the distance counts.
  Cost operator()(int kind, int dx, int dy) const {
    int strides = shorten(dx) + shorten(dy);
    Cost cost = kind < kinds ? costs[index(kind, dx, dy)] : Cost{0, 0};
    return {int16_t(cost.wires + strides), int16_t(cost.delay + strides * STRIDE_PS)};
  }

 private:
  static constexpr int REACH = 12, SIDE = 2 * REACH + 1, MARGIN = 6;
  static constexpr int STRIDE = 6, STRIDE_PS = 280;  // the longest track
  static constexpr int MIDDLE_X = 50, MIDDLE_Y = 40;

  std::vector<Cost> costs;
  int kinds;

  int index(int kind, int dx, int dy) const {
    return ((dy + REACH) * SIDE + dx + REACH) * kinds + kind;
  }
  static int shorten(int &distance) {
    if (std::abs(distance) <= REACH) return 0;
    int strides = (std::abs(distance) - REACH + STRIDE - 1) / STRIDE;
    distance -= (distance > 0 ? STRIDE : -STRIDE) * strides;
    return strides;
  }

  void search(const Chip &chip, const std::vector<std::string> &pins, int16_t Cost::*measure) {
    using Entry = std::pair<int, int>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    std::vector<bool> done(chip.wires.size());
    for (auto &pin : pins) queue.emplace(0, chip.find(MIDDLE_X, MIDDLE_Y, pin));
    while (!queue.empty()) {
      auto [cost, number] = queue.top();
      queue.pop();
      auto &wire = chip.wires[number];
      int dx = wire.x - MIDDLE_X, dy = wire.y - MIDDLE_Y, far = std::max(std::abs(dx), std::abs(dy));
      if (done[number] || far > REACH + MARGIN) continue;
      done[number] = true;
      if (wire.is_track() && far <= REACH) costs[index(wire.kind, dx, dy)].*measure = cost;
      for (auto pip : chip.uphill(wire))
        if (int other = chip.from(pip); chip.wires[other].is_track() && !done[other])
          queue.emplace(cost + (measure == &Cost::wires ? 1 : chip.delay(pip, 1)), other);
    }
  }
};
