// A placement, as problem.py writes it: the part's sites, the cells, and the timing graph.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <istream>
#include <string>
#include <vector>

constexpr int NONE = -1;

// A logic tile has 8 LUTs, then their 8 flip-flops, then a RAM's write port. Two LUTs make a slice.
constexpr int LUTS = 8, SLOTS = 17;

struct Place {
  int x, y, slot;
};
struct Site {
  int x, y, kind;
};
struct Cell {
  Place at;
  int cluster, pins;
  int enable, reset;  // of a flip-flop: equal numbers for equal control signals
  int uses_m;         // the input that a LUT's multiplexer and its flip-flop share
};
struct Cluster {  // cells that move as one
  int kind;       // of site
  int alignment;  // it moves within a tile by multiples of so many slots
  std::vector<int> cells;
};
struct Pin {
  int cell;
  std::string wire;  // in the cell's tile
};
struct Sink {  // an input that general routing reaches
  Pin pin;
  int swaps;  // how freely it may trade places with its LUT's other inputs: see chip.h
};
struct Net {
  Pin driver;
  float launch;  // ns after the clock, or negative if arcs drive it
  std::vector<int> sinks;
};
// From a net, through a cell, to a net; in topological order. The registers count as one more net,
// after the last, at which all paths end.
struct Arc {
  int from, to;
  int sink;  // or NONE, on a wire of its own
  float delay;
};

// As in nextpnr's estimate for an ECP5, the first five tiles each way count twice.
inline int span(const Place &a, const Place &b) {
  int dx = std::abs(a.x - b.x), dy = std::abs(a.y - b.y);
  return dx + dy + std::min(dx, 5) + std::min(dy, 5);
}
constexpr float NS_PER_SPAN = 0.08, NS_PER_WIRE = 0.48;

struct Problem {
  std::vector<Site> sites;
  std::vector<Cluster> clusters;
  std::vector<Cell> cells;
  std::vector<Sink> sinks;
  std::vector<Net> nets;
  std::vector<Arc> arcs;

  explicit Problem(std::istream &in) {
    auto sized = [&](auto &list) -> auto & {
      size_t count;
      in >> count;
      list.resize(count);
      return list;
    };
    for (auto &s : sized(sites)) in >> s.x >> s.y >> s.kind;
    for (auto &c : sized(clusters)) in >> c.kind >> c.alignment;
    for (auto &c : sized(cells)) {
      in >> c.at.x >> c.at.y >> c.at.slot >> c.cluster >> c.pins >> c.enable >> c.reset >> c.uses_m;
      clusters[c.cluster].cells.push_back(&c - cells.data());
    }
    for (auto &s : sized(sinks)) in >> s.pin.cell >> s.pin.wire >> s.swaps;
    for (auto &n : sized(nets)) {
      in >> n.driver.cell >> n.driver.wire >> n.launch;
      for (int &sink : sized(n.sinks)) in >> sink;
    }
    for (auto &a : sized(arcs)) in >> a.from >> a.to >> a.sink >> a.delay;
  }

  float estimate(int driver, int cell) const {  // ns
    return NS_PER_WIRE + NS_PER_SPAN * span(cells[driver].at, cells[cell].at);
  }
};
