// What pulls cells together: each net's spanning tree, and each connection's part in the clock.
#pragma once

#include <cmath>

#include "problem.h"

class Springs {
 public:
  struct Spring {
    int other;
    float weight;
    int rest;  // NONE for wire, whose cost is its length; else the length at which `weight` holds
  };

  explicit Springs(const Problem &problem)
      : problem(problem), of_cell(problem.cells.size()), criticality(problem.arcs.size()) {}

  const std::vector<Spring> &operator[](int cell) const { return of_cell[cell]; }

  // A critical connection's cost grows exponentially, or a cell with slack would overshoot it.
  float cost(const Spring &spring, int length) const {
    if (spring.rest == NONE) return length;
    return spring.weight * (stretch[length - spring.rest + LONGEST] + stiffness * length * length);
  }

  // `price` is the length of wire that a nanosecond is worth.
  void update(double price, double softness) {
    for (auto &springs : of_cell) springs.clear();
    length = 0;
    double scale = softness / NS_PER_SPAN;
    for (int by = -LONGEST; by < LONGEST; by++)
      stretch[by + LONGEST] = scale * std::expm1(std::min(by / scale, 8.0));
    for (auto &net : problem.nets) add_tree(net);
    analyse(softness);
    for (size_t n = 0; n < problem.arcs.size(); n++) {
      auto &arc = problem.arcs[n];
      float weight = price * NS_PER_SPAN * criticality[n];
      if (weight <= NEGLIGIBLE || arc.sink == NONE) continue;
      int driver = problem.nets[arc.from].driver.cell, cell = cell_of(arc.sink);
      add(driver, cell, weight, span(at(driver), at(cell)));
    }
  }

  // Cells that are close to each other could never leave a detour one at a time, if all that
  // counted were its length. This is the cost of a critical connection's length squared.
  float stiffness = 0;

  long length = 0;    // of all the trees
  double period = 0;  // ns

 private:
  static constexpr float NEGLIGIBLE = 0.01;
  static constexpr int LONGEST = 256;
  static constexpr float FORGETTING = 0.2;  // more, and paths take turns at being the longest

  const Problem &problem;
  std::vector<std::vector<Spring>> of_cell;
  std::vector<float> criticality;
  float stretch[2 * LONGEST];

  const Place &at(int cell) const { return problem.cells[cell].at; }
  int cell_of(int sink) const { return problem.sinks[sink].pin.cell; }

  void add(int a, int b, float weight, int rest = NONE) {
    if (problem.cells[a].cluster == problem.cells[b].cluster) return;
    of_cell[a].push_back({b, weight, rest});
    of_cell[b].push_back({a, weight, rest});
  }

  void add_tree(const Net &net) {  // Prim's
    struct Outside {
      int cell, nearest, distance;
      Place at;
    };
    static std::vector<Outside> outside;
    for (int sink : net.sinks) outside.push_back({cell_of(sink), NONE, 1 << 20, at(cell_of(sink))});
    for (int last = net.driver.cell; !outside.empty(); outside.pop_back()) {
      Outside *next = &outside[0];
      for (auto &each : outside) {
        if (int distance = span(each.at, at(last)); distance < each.distance)
          each.distance = distance, each.nearest = last;
        if (each.distance < next->distance) next = &each;
      }
      add(last = next->cell, next->nearest, 1);
      length += next->distance;
      *next = outside.back();
    }
  }

  // A unit of blame flows back from the registers. At each net it divides among the arcs into it,
  // in proportion to exp(arrival / softness).
  void analyse(double softness) {
    auto &nets = problem.nets;
    auto &arcs = problem.arcs;
    size_t registers = nets.size();
    std::vector<double> arrival(registers + 1), claims(registers + 1), blame(registers + 1), claim;
    for (size_t n = 0; n < registers; n++) arrival[n] = nets[n].launch;
    for (auto &arc : arcs) {
      double time = arrival[arc.from] + arc.delay;
      if (arc.sink != NONE) time += problem.estimate(nets[arc.from].driver.cell, cell_of(arc.sink));
      arrival[arc.to] = std::max(arrival[arc.to], time);
      claim.push_back(std::exp(time / softness));
      claims[arc.to] += claim.back();
    }
    period = arrival[registers];
    blame[registers] = 1;
    for (size_t n = arcs.size(); n--;) {
      double share = blame[arcs[n].to] * claim[n] / claims[arcs[n].to];
      blame[arcs[n].from] += share;
      criticality[n] += FORGETTING * (share - criticality[n]);
    }
  }
};
