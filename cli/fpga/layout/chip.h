// An ECP5's wires and switches (pips), with their delays, from nextpnr's chip database.
#pragma once

#include <cstdint>
#include <fstream>
#include <iterator>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <vector>

// The database is one image of packed records, in which each pointer is relative to itself.
namespace database {

template <class T>
struct Pointer {
  int32_t offset;
  const T *get() const {
    return reinterpret_cast<const T *>(reinterpret_cast<const char *>(this) + offset);
  }
};
template <class T>
struct List : Pointer<T> {
  uint32_t size;
  const T *begin() const { return this->get(); }
  const T *end() const { return begin() + size; }
  const T &operator[](size_t n) const { return begin()[n]; }
};
using Unused = List<char>;
struct Offset {
  int16_t x, y;
};
struct Pip {
  Offset from, to;
  int16_t from_index, to_index, timing, unused;
  int16_t lut_swap;  // if not 0, bits 0-1 are the physical input and bits 2-3 the logical one
  int16_t padding;
};
struct PipPlace {
  Offset tile;
  int32_t index;
};
struct Wire {
  Pointer<char> name;
  int32_t unused;
  List<PipPlace> uphill, downhill;
  Unused pins;
};
struct TileType {
  Unused bels;
  List<Wire> wires;
  List<Pip> pips;
};
struct PipTiming {  // ps
  int32_t least, most, least_per_branch, most_per_branch;
};
struct SpeedGrade {
  Unused cells;
  List<PipTiming> pips;
};
struct Part {
  int32_t width, height, unused[2];
  List<TileType> types;
  List<int32_t> type_of_tile;
  Unused others[5];
  List<SpeedGrade> grades;  // the slowest first
};

}  // namespace database

class Chip {
 public:
  static constexpr uint8_t PIN = 254, CLOCK = 255;  // the kinds that are not tracks

  struct Wire {
    int16_t tile, index;
    uint8_t x, y;
    uint8_t kind;  // tracks join tiles, and those of one name are of one kind
    bool is_track() const { return kind < PIN; }
  };
  struct Pip {
    const database::Pip *record = nullptr;
    int tile;
    // Of a LUT's inputs: 0 for none, 1 within AB or CD, 2 for any other.
    int swap() const {
      int bits = record->lut_swap;
      return !bits ? 0 : (bits ^ bits >> 2) & 2 ? 2 : 1;
    }
  };

  std::vector<Wire> wires;
  int width, track_kinds;

  explicit Chip(std::istream &in) : image(std::istreambuf_iterator<char>(in), {}) {
    part = reinterpret_cast<const database::Pointer<database::Part> *>(image.data())->get();
    width = part->width;
    std::map<std::string, uint8_t> kinds;
    std::vector<std::vector<uint8_t>> kinds_by_type;
    for (auto &type : part->types) {
      indices.emplace_back(), kinds_by_type.emplace_back();
      for (auto &wire : type.wires) {
        indices.back()[wire.name.get()] = &wire - type.wires.begin();
        kinds_by_type.back().push_back(kind_of(wire.name.get(), kinds));
      }
    }
    track_kinds = kinds.size();
    for (int16_t tile = 0; int type : part->type_of_tile) {
      tiles.push_back({&part->types[type], int(wires.size())});
      for (int16_t index = 0; uint8_t kind : kinds_by_type[type])
        wires.push_back({tile, index++, uint8_t(tile % width), uint8_t(tile / width), kind});
      tile++;
    }
  }

  int find(int x, int y, const std::string &name) const {
    int tile = y * width + x;
    return tiles[tile].first_wire + indices[part->type_of_tile[tile]].at(name);
  }
  auto pips(const Wire &wire, const database::List<database::PipPlace> &places) const {
    return std::span(places.begin(), places.end()) | std::views::transform([&](auto &place) {
             int tile = moved(wire.tile, place.tile);
             return Pip{&tiles[tile].type->pips[place.index], tile};
           });
  }
  auto downhill(const Wire &wire) const { return pips(wire, record(wire).downhill); }
  auto uphill(const Wire &wire) const { return pips(wire, record(wire).uphill); }
  int from(Pip pip) const {
    return tiles[moved(pip.tile, pip.record->from)].first_wire + pip.record->from_index;
  }
  int to(Pip pip) const {
    return tiles[moved(pip.tile, pip.record->to)].first_wire + pip.record->to_index;
  }
  int delay(Pip pip, int branches) const {  // ps, if so many pips leave its wire
    auto &timing = part->grades[0].pips[pip.record->timing];
    return timing.most + branches * timing.most_per_branch;
  }

  std::string short_name(int wire) const { return record(wires[wire]).name.get(); }
  std::string name(int wire) const { return prefix(wires[wire].tile) + short_name(wire); }
  std::string name(Pip pip) const {
    auto end = [&](database::Offset at, int wire) {
      return std::to_string(at.x) + '_' + std::to_string(at.y) + '_' + short_name(wire);
    };
    return prefix(pip.tile) + end(pip.record->from, from(pip)) + "->" + end(pip.record->to, to(pip));
  }

 private:
  struct Tile {
    const database::TileType *type;
    int first_wire;
  };

  std::vector<char> image;
  const database::Part *part;
  std::vector<Tile> tiles;
  std::vector<std::map<std::string, int>> indices;  // of each type's wires

  const database::Wire &record(const Wire &wire) const {
    return tiles[wire.tile].type->wires[wire.index];
  }
  int moved(int tile, database::Offset by) const { return tile + by.y * width + by.x; }
  std::string prefix(int tile) const {
    return 'X' + std::to_string(tile % width) + "/Y" + std::to_string(tile / width) + '/';
  }

  // A track's name is like H06E0003: horizontal, six tiles long, eastwards. A clock's is like G_X.
  static uint8_t kind_of(const std::string &name, std::map<std::string, uint8_t> &tracks) {
    if (name.starts_with("H0") || name.starts_with("V0"))
      return tracks.try_emplace(name, tracks.size()).first->second;
    return name[1] == '_' ? CLOCK : PIN;
  }
};
