// Timing-driven PathFinder (McMurchie and Ebeling) on an ECP5: pathfinder PROBLEM ANSWER LOG CHIPDB
// The answer has a line for each net, as nextpnr's ROUTING attribute.

#include <cmath>
#include <iostream>

#include "maze.h"
#include "problem.h"

namespace {

// Prices are in wires.
constexpr float CALM = 0.001, URGENT = 0.1;  // a picosecond, with much slack and with none
constexpr float SOFTNESS = 1.5;              // ns of slack in which urgency falls by a factor of e
constexpr float FIRST_SHARING = 0.5, SHARING_GROWTH = 1.2, MOST_SHARING = 20;  // see Maze
constexpr float HISTORY = 0.3;     // for each pass that a wire is overused
constexpr int EAGER_PASSES = 25;   // after these, slow connections wait for a legal routing
constexpr int LEGAL_ROUTINGS = 8;  // of which the fastest is kept
constexpr int MOST_PASSES = 1000;

class Router {
 public:
  Router(const Problem &problem, const Chip &chip)
      : problem(problem), chip(chip), maze(chip), trees(problem.nets.size()),
        connections(problem.sinks.size()) {
    for (size_t n = 0; n < trees.size(); n++) {
      auto &net = problem.nets[n];
      for (int sink : net.sinks) {
        auto &[pin, swaps] = problem.sinks[sink];
        connections[sink].target = maze.target(wire_of(pin), swaps);
        connections[sink].delay = problem.estimate(net.driver.cell, pin.cell);
      }
      if (!net.sinks.empty()) trees[n] = {{wire_of(net.driver), NONE}};
    }
  }

  // Returns whether any routing was legal.
  bool run(std::ostream &log) {
    double best_period = INFINITY;
    int legal = 0, overused = 0;
    maze.sharing = FIRST_SHARING;
    analyse();
    for (int pass = 0; pass < MOST_PASSES && legal < LEGAL_ROUTINGS; pass++) {
      for (size_t net = 0; net < trees.size(); net++) reroute(net, pass < EAGER_PASSES || !overused);
      overused = charge_overuse();
      double period = analyse();
      log << pass << ": " << overused << " wires overused, " << period << " ns" << std::endl;
      legal += !overused;
      if (!overused && period < best_period) best_period = period, best = trees;
      maze.sharing = std::min(maze.sharing * SHARING_GROWTH, MOST_SHARING);
    }
    return legal;
  }

  void write(std::ostream &out) const {
    for (auto &tree : best) {
      for (auto &branch : tree) {
        if (branch.parent == NONE)
          out << chip.name(branch.wire) << ";;1";
        else
          out << ';' << chip.name(branch.wire) << ';' << chip.name(branch.pip) << ";1";
      }
      out << '\n';
    }
  }

 private:
  struct Connection {
    Target target;
    int branch = NONE;
    float delay;                         // ns
    float urgency = 0, routed_with = 0;  // it only grows, or paths would take turns at being slow
  };

  const Problem &problem;
  const Chip &chip;
  Maze maze;
  std::vector<Tree> trees, best;
  std::vector<Connection> connections;

  int wire_of(const Pin &pin) const {
    auto &at = problem.cells[pin.cell].at;
    return chip.find(at.x, at.y, pin.wire);
  }

  // Gives up the connections that share a wire, or have become more urgent, and routes them again.
  void reroute(int net, bool for_speed) {
    Tree &tree = trees[net];
    auto &sinks = problem.nets[net].sinks;
    std::vector<bool> shares(tree.size());
    for (size_t n = 1; n < tree.size(); n++)
      shares[n] = shares[tree[n].parent] || maze.use[tree[n].wire].nets > 1;
    std::vector<Connection *> open;
    for (int sink : sinks) {
      Connection &each = connections[sink];
      bool is_slow = for_speed && each.urgency > 2 * each.routed_with;
      if (each.branch == NONE || shares[each.branch] || is_slow)
        each.branch = NONE, open.push_back(&each);
    }
    if (open.empty()) return;
    prune(tree, sinks);
    std::ranges::stable_sort(open, std::greater{}, &Connection::urgency);
    for (Connection *each : open)
      each->branch = maze.connect(tree, each->target, each->routed_with = each->urgency);
    time(tree);
    for (int sink : sinks) connections[sink].delay = tree[connections[sink].branch].delay / 1000.f;
  }

  void prune(Tree &tree, const std::vector<int> &sinks) {
    std::vector<bool> needed(tree.size());
    for (int sink : sinks)
      for (int n = connections[sink].branch; n != NONE && !needed[n]; n = tree[n].parent)
        needed[n] = true;
    Tree kept{{tree[0].wire, NONE}};
    std::vector<int> moved(tree.size());
    for (size_t n = 1; n < tree.size(); n++) {
      maze.use[tree[n].wire].nets -= !needed[n];
      if (!needed[n]) continue;
      moved[n] = kept.size();
      kept[moved[tree[n].parent]].children++;
      kept.push_back({tree[n].wire, moved[tree[n].parent], tree[n].pip});
    }
    for (int sink : sinks)
      if (int &branch = connections[sink].branch; branch != NONE) branch = moved[branch];
    time(tree = kept);
  }

  void time(Tree &tree) const {
    for (auto &branch : tree | std::views::drop(1)) {
      auto &parent = tree[branch.parent];
      branch.delay = parent.delay + chip.delay(branch.pip, parent.children);
    }
  }

  int charge_overuse() {
    int overused = 0;
    for (auto &use : maze.use)
      if (use.nets > 1) overused++, use.history += HISTORY * (use.nets - 1);
    return overused;
  }

  // Raises each connection's urgency by its slack, and returns the clock's period.
  double analyse() {
    auto &arcs = problem.arcs;
    auto delay = [&](const Arc &arc) {
      return arc.delay + (arc.sink == NONE ? 0 : connections[arc.sink].delay);
    };
    std::vector<float> before(trees.size() + 1), after(trees.size() + 1);
    for (size_t n = 0; n < trees.size(); n++) before[n] = problem.nets[n].launch;
    for (auto &arc : arcs) before[arc.to] = std::max(before[arc.to], before[arc.from] + delay(arc));
    float period = before.back();
    for (auto &each : connections) each.urgency = std::max(each.urgency, CALM);
    for (size_t n = arcs.size(); n--;) {
      float rest = delay(arcs[n]) + after[arcs[n].to], slack = period - before[arcs[n].from] - rest;
      after[arcs[n].from] = std::max(after[arcs[n].from], rest);
      if (arcs[n].sink == NONE) continue;
      float &urgency = connections[arcs[n].sink].urgency;
      urgency = std::max(urgency, URGENT * std::exp(-slack / SOFTNESS));
    }
    return period;
  }
};

}  // namespace

int main(int, char **arguments) {
  std::ifstream in(arguments[1]), database(arguments[4], std::ios::binary);
  std::ofstream answer(arguments[2]), log(arguments[3]);
  Problem problem(in);
  Chip chip(database);
  Router router(problem, chip);
  if (!router.run(log)) {
    std::cerr << "the design is too congested to route; try another --seed\n";
    return 1;
  }
  router.write(answer);
}
