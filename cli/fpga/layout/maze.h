// One net's tree of wires, and the A* search that joins a sink to it at negotiated prices.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "lookahead.h"

struct Branch {
  int wire, parent;  // a parent comes before its children, and the root's is negative
  Chip::Pip pip;
  int children = 0, delay = 0;  // ps from the root
};
using Tree = std::vector<Branch>;

// A sink, with the wires between the tracks and it.
struct Target {
  std::vector<int> funnel;  // its own wire first
  int swaps;                // the most that a pip may do to its LUT's inputs: see Chip::Pip
  Chip::Wire entry;         // where it leaves the tracks
  const Lookahead *lookahead;
};

class Maze {
 public:
  static constexpr float WIRE = 1;  // the price of one that nobody else wants

  struct Use {
    int nets = 0;
    float history = 0;  // grows while the wire is overused
  };
  std::vector<Use> use;
  float sharing = 0;  // the price of each other net on a wire

  explicit Maze(const Chip &chip) : use(chip.wires.size()), chip(chip), visits(chip.wires.size()) {}

  Target target(int sink, int swaps) {
    Target found{{sink}, swaps};
    std::vector<std::string> entries;
    for (size_t n = 0; n < found.funnel.size(); n++) {
      auto &wire = chip.wires[found.funnel[n]];
      auto leaves_tracks = [&](auto pip) { return chip.wires[chip.from(pip)].is_track(); };
      if (std::ranges::any_of(chip.uphill(wire), leaves_tracks)) {
        std::string name = chip.short_name(found.funnel[n]);
        entries.push_back(name.substr(name[0] == 'J'));  // a block's JA0 is a logic tile's A0
        found.entry = wire;
        continue;
      }
      for (auto pip : chip.uphill(wire))
        if (pip.swap() <= swaps) found.funnel.push_back(chip.from(pip));
    }
    found.lookahead = &lookaheads.try_emplace(entries, chip, entries).first->second;
    return found;
  }

  // `urgency` is the price of a picosecond. Returns the sink's place in the tree.
  int connect(Tree &tree, const Target &target, float urgency) {
    search++, queue.clear();
    for (int wire : target.funnel) visits[wire].funnel = search;
    auto remaining = [&](const Chip::Wire &wire) {
      auto ahead = (*target.lookahead)(wire.kind, wire.x - target.entry.x, wire.y - target.entry.y);
      return HASTE * (WIRE * ahead.wires + urgency * ahead.delay);
    };
    for (size_t n = 0; n < tree.size(); n++) {
      int wire = tree[n].wire;
      if (wire == target.funnel[0]) return n;
      visits[wire].reach(search, urgency * tree[n].delay, n);
      queue.push_back({visits[wire].cost + remaining(chip.wires[wire]), visits[wire].cost, wire});
    }
    std::make_heap(queue.begin(), queue.end());
    while (!queue.empty()) {
      std::pop_heap(queue.begin(), queue.end());
      auto [estimate, cost, number] = queue.back();
      queue.pop_back();
      if (number == target.funnel[0]) return graft(tree, number);
      if (cost > visits[number].cost) continue;
      auto &wire = chip.wires[number];
      int branch = visits[number].branch, branches = 1 + (branch < 0 ? 0 : tree[branch].children);
      for (auto pip : chip.downhill(wire)) {
        int next = chip.to(pip);
        auto &ahead = chip.wires[next];
        Visit &visit = visits[next];
        if (ahead.kind == Chip::CLOCK || pip.swap() > target.swaps) continue;
        bool leaves_tracks = wire.is_track() && !ahead.is_track();
        if (leaves_tracks && (ahead.tile != target.entry.tile || visit.funnel != search)) continue;
        float total = cost + urgency * chip.delay(pip, branches) + price(next);
        if (visit.search == search && (visit.branch >= 0 || visit.cost <= total)) continue;
        visit.reach(search, total, -1, pip);
        queue.push_back({total + remaining(ahead), total, next});
        std::push_heap(queue.begin(), queue.end());
      }
    }
    throw std::runtime_error("no wire leads to " + chip.name(target.funnel[0]));
  }

 private:
  static constexpr float HASTE = 1.25;  // above 1, A* finishes sooner with a slightly worse path

  struct Visit {
    int search = 0, funnel = 0;  // the last search that came here, and that may end through here
    float cost;
    int branch;  // the wire's place in the tree, or negative if the search came through `pip`
    Chip::Pip pip;
    void reach(int in, float at, int place, Chip::Pip through = {}) {
      search = in, cost = at, branch = place, pip = through;
    }
  };
  struct Candidate {
    float estimate, cost;
    int wire;
    bool operator<(const Candidate &other) const { return estimate > other.estimate; }
  };

  const Chip &chip;
  std::vector<Visit> visits;
  std::vector<Candidate> queue;
  std::map<std::vector<std::string>, Lookahead> lookaheads;
  int search = 0;

  float price(int wire) const { return (WIRE + use[wire].history) * (1 + sharing * use[wire].nets); }

  int graft(Tree &tree, int wire) {
    const Visit &visit = visits[wire];
    if (visit.branch >= 0) return visit.branch;
    int parent = graft(tree, chip.from(visit.pip)), branches = ++tree[parent].children;
    tree.push_back({wire, parent, visit.pip, 0, tree[parent].delay + chip.delay(visit.pip, branches)});
    use[wire].nets++;
    return tree.size() - 1;
  }
};
