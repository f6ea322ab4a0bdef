// Simulated annealing of a legal placement on an ECP5: anneal PROBLEM ANSWER LOG SEED ROUNDS

#include <array>
#include <fstream>
#include <random>

#include "springs.h"

namespace {

// Costs are in the units of `span`. Each pair goes from the first round to the last.
constexpr double HOTTEST = 10, COLDEST = 0.7;
constexpr double SOFTEST = 1.5, HARDEST = 0.6;  // ns within which paths share the blame
constexpr double STIFFEST = 0.02;               // see Springs; more costs wire and gains no time
constexpr double NANOSECOND = 150000;           // for the fabric, about a quarter of all its wire
constexpr int EASY_PINS = 18;                   // the router struggles in tiles that have more
constexpr double CROWDING = 0.15;               // for the square of the excess
constexpr int RELIEF = 40;                      // about the most that a move can save in crowding
constexpr int MOVES_PER_CLUSTER = 20;           // in a round, after which the springs are renewed
constexpr size_t MOST_STEPS = 200;              // cells that one move may displace
constexpr int SIDE = 128;                       // in tiles, of the largest part

class Annealer {
 public:
  Annealer(Problem &problem, int seed)
      : cells(problem.cells), clusters(problem.clusters), springs(problem), random(seed) {
    for (auto &site : problem.sites) {
      tile(site.x, site.y).kind = site.kind;
      if (site.kind >= int(sites.size())) sites.resize(site.kind + 1);
      sites[site.kind].push_back(site);
    }
    for (size_t cell = 0; cell < cells.size(); cell++) put(cell);
  }

  void run(int rounds, std::ostream &log) {
    for (int round = 0; round <= rounds; round++) {
      double progress = double(round) / rounds;
      temperature = HOTTEST * std::pow(COLDEST / HOTTEST, progress);
      springs.stiffness = STIFFEST * (1 - progress) * (1 - progress);
      springs.update(NANOSECOND, SOFTEST + (HARDEST - SOFTEST) * progress);
      log << round << ": wire " << springs.length << ", " << springs.period << " ns" << std::endl;
      for (int pass = 0; pass < MOVES_PER_CLUSTER && round < rounds; pass++)
        for (auto &cluster : clusters) propose(cluster);
    }
  }

 private:
  struct Tile {
    int kind = NONE, pins = 0;
    std::array<int, SLOTS> cells;
    Tile() { cells.fill(NONE); }
  };
  struct Step {
    int cell;
    Place to;
  };

  std::vector<Cell> &cells;
  const std::vector<Cluster> &clusters;
  Springs springs;
  std::minstd_rand random;
  std::vector<Tile> tiles{SIDE * SIDE};
  std::vector<std::vector<Site>> sites;
  std::vector<Step> steps;
  long attempts = 0;
  std::vector<long> last_planned = std::vector<long>(clusters.size());
  double temperature = 0, crowding = 0;

  Tile &tile(int x, int y) { return tiles[y * SIDE + x]; }
  int below(int limit) { return random() % limit; }
  int around(int centre, int radius) { return centre + below(2 * radius + 1) - radius; }

  void count_pins(Tile &tile, int change) {
    int was = std::max(tile.pins - EASY_PINS, 0), is = std::max(tile.pins + change - EASY_PINS, 0);
    tile.pins += change;
    crowding += CROWDING * (is * is - was * was);
  }
  void put(int cell) {
    auto [x, y, slot] = cells[cell].at;
    tile(x, y).cells[slot] = cell;
    count_pins(tile(x, y), cells[cell].pins);
  }
  void lift(int cell) {
    auto [x, y, slot] = cells[cell].at;
    tile(x, y).cells[slot] = NONE;
    count_pins(tile(x, y), -cells[cell].pins);
  }

  // Mostly a step aside, and sometimes a jump to a cell that it is tied to.
  void propose(const Cluster &cluster) {
    int cell = cluster.cells[below(cluster.cells.size())];
    Place from = cells[cell].at, near = from;
    if (auto &tied = springs[cell]; !tied.empty() && below(4) == 0)
      near = cells[tied[below(tied.size())].other].at;
    if (cluster.kind) {  // a block RAM or a multiplier: these are few, and have far to go
      for (auto &site : sites[cluster.kind]) {
        from = cells[cell].at;
        if (below(16) == 0) attempt(cells[cell].cluster, {site.x - from.x, site.y - from.y, 0});
      }
      return;
    }
    int radius = 1 << below(3), lut = cells[cluster.cells[0]].at.slot % LUTS;
    int slots = (below(LUTS) / cluster.alignment - lut / cluster.alignment) * cluster.alignment;
    Place by{around(near.x, radius) - from.x, around(near.y, radius) - from.y, slots};
    attempt(cells[cell].cluster, by);
  }

  // Whatever is in the way moves as far in the other direction.
  void attempt(int cluster, Place by) {
    steps.clear(), attempts++;
    if (!plan(cluster, by)) return;
    bool whole_tiles = clusters[cluster].alignment == LUTS;  // or a carry chain would never fit
    for (size_t n = 0; n < steps.size(); n++) {
      Place to = steps[n].to, from = cells[steps[n].cell].at;
      Place back{from.x - to.x, from.y - to.y, from.slot - to.slot};
      for (int slot = whole_tiles ? 0 : to.slot; slot <= (whole_tiles ? SLOTS - 1 : to.slot); slot++) {
        int occupant = tile(to.x, to.y).cells[slot];
        if (occupant == NONE || is_moving(cells[occupant].cluster)) continue;
        if (steps.size() > (whole_tiles ? MOST_STEPS : LUTS)) return;
        if (!plan(cells[occupant].cluster, back)) return;
      }
    }
    double allowed = -temperature * std::log(double(random()) / random.max());
    double pull = tension();
    exchange();
    pull = tension() - pull;
    exchange();
    if (pull > allowed + RELIEF) return;

    double crowded = crowding;
    for (auto &step : steps) lift(step.cell);
    exchange();
    size_t placed = 0;
    for (; placed < steps.size() && fits(steps[placed].cell); placed++) put(steps[placed].cell);
    if (placed == steps.size() && pull + crowding - crowded <= allowed) return;
    while (placed--) lift(steps[placed].cell);
    exchange();
    for (auto &step : steps) put(step.cell);
  }

  bool is_moving(int cluster) const { return last_planned[cluster] == attempts; }

  bool plan(int number, Place by) {
    auto &cluster = clusters[number];
    if (by.slot % cluster.alignment) return false;
    for (int cell : cluster.cells) {
      auto [x, y, slot] = cells[cell].at;
      x += by.x, y += by.y;
      if (unsigned(x) >= SIDE || unsigned(y) >= SIDE || tile(x, y).kind != cluster.kind) return false;
      if (unsigned(slot % LUTS + by.slot) >= LUTS) return false;
      steps.push_back({cell, {x, y, slot + by.slot}});
    }
    last_planned[number] = attempts;
    return true;
  }

  void exchange() {
    for (auto &step : steps) std::swap(cells[step.cell].at, step.to);
  }

  double tension() const {
    double total = 0;
    for (auto &step : steps)
      for (auto &spring : springs[step.cell])
        total += springs.cost(spring, span(cells[step.cell].at, cells[spring.other].at));
    return total;
  }

  // A slice's flip-flops share an enable, and a tile's a reset.
  bool fits(int number) {
    const Cell &cell = cells[number];
    auto &held = tile(cell.at.x, cell.at.y).cells;
    int slot = cell.at.slot;
    if (held[slot] != NONE) return false;
    if (int partner = cell.uses_m ? held[slot ^ LUTS] : NONE; partner != NONE && cells[partner].uses_m)
      return false;
    if (slot / LUTS != 1) return true;
    if (held[slot ^ 1] != NONE && cells[held[slot ^ 1]].enable != cell.enable) return false;
    return std::all_of(&held[LUTS], &held[2 * LUTS],
                       [&](int other) { return other == NONE || cells[other].reset == cell.reset; });
  }
};

}  // namespace

int main(int, char **arguments) {
  std::ifstream in(arguments[1]);
  Problem problem(in);
  std::ofstream answer(arguments[2]), log(arguments[3]);
  Annealer(problem, std::atoi(arguments[4])).run(std::atoi(arguments[5]), log);
  for (auto &cell : problem.cells)
    answer << cell.at.x << ' ' << cell.at.y << ' ' << cell.at.slot << '\n';
}
