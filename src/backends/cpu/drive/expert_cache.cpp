#include "backends/cpu/drive/expert_cache.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "backends/cpu/weights.h"
#include "base/drive_reader.h"
#include "base/log.h"

namespace myna::cpu {
namespace {

using Urgency = ReadQueue::Urgency;

/// Large enough for a drive's full speed. Each thread has a buffer of this size.
constexpr size_t drive_piece_bytes = size_t{640} << 10;
/// A wrong guess takes the drive from a needed read, so only ranks this reliable are read ahead.
constexpr float least_precision = 0.75F;
constexpr float precision_step = 1.F / 64;

size_t slot_bytes_for(const Matrix& stack) { return round_up(stack.member_bytes(), 64); }

}  // namespace

ExpertCache::ExpertCache(const std::vector<Stacks>& layers, ReadQueue& queue, size_t bytes)
    : queue_(queue) {
  for (const Stacks& stacks : layers) {
    size_t expert_bytes = 0;
    for (const Matrix* stack : stacks) expert_bytes += slot_bytes_for(*stack);
    const int experts = stacks[0]->member_count();
    layers_.push_back({stacks, expert_bytes, ExpertUse(experts), std::vector<Slot*>(experts)});
  }
  make_slots(bytes);
}

ExpertCache::~ExpertCache() {
  queue_.clear();
  if (uses_ == 0) return;
  const auto percent = [&](int64_t count) {
    return 100. * static_cast<double>(count) / static_cast<double>(uses_);
  };
  log(LogLevel::Info,
      "experts from the drive: {} uses, {:.1f}% in memory, {:.1f}% read ahead; {} MiB read", uses_,
      percent(hits_), percent(read_ahead_), queue_.bytes_read() >> 20);
}

void ExpertCache::make_slots(size_t bytes) {
  // Layers may differ in type. Each size of expert gets room for the same share of its kind.
  std::map<size_t, size_t> counts;
  double all_bytes = 0;
  for (const Layer& layer : layers_) {
    counts[layer.expert_bytes] += layer.slots.size();
    all_bytes += static_cast<double>(layer.expert_bytes * layer.slots.size());
  }
  const double share = std::min(static_cast<double>(bytes) / std::max(all_bytes, 1.), 1.);
  size_t total = 0;
  for (auto& [size, count] : counts) {
    count = std::max<size_t>(static_cast<size_t>(static_cast<double>(count) * share), 1);
    total += count * size;
  }
  memory_ = PageBuffer(total, PageBuffer::Pages::Huge);
  std::byte* next = memory_.data();
  for (const auto& [size, count] : counts) {
    for (size_t i = 0; i < count; ++i, next += size) slots_[size].emplace_back().memory = next;
  }
}

void ExpertCache::use(const Choices& chosen, const Choices& guesses, const Compute& compute) {
  Layer& layer = layers_[chosen.layer];
  const auto has_arrived = [&](int expert) {
    const Slot* slot = layer.slots[expert];
    return slot != nullptr && !slot->ticket.is_busy() && !slot->ticket.is_spoiled();
  };
  try {
    const std::vector<int> wanted = start_layer(chosen);
    size_t requested = 0;
    bool has_guessed = guesses.layer < 0;
    for (size_t first = 0, end = 0; first < wanted.size(); first = end) {
      requested = std::max(requested, first);
      while (requested < wanted.size() &&
             request(chosen.layer, wanted[requested], Urgency::Needed)) {
        ++requested;
      }
      if (requested == wanted.size() && !std::exchange(has_guessed, true)) read_guesses(guesses);
      await(chosen.layer, wanted[first]);
      for (; end < wanted.size() && has_arrived(wanted[end]); ++end) {
        Slot& slot = *layer.slots[wanted[end]];
        slot.is_held = false;
        const std::byte* strips = slot.memory;
        for (Matrix* stack : layer.stacks) {
          stack->set_member(slot.expert, strips);
          strips += slot_bytes_for(*stack);
        }
      }
      compute(wanted[first], wanted[end - 1]);
    }
  } catch (...) {
    // Otherwise a read that is failing now could also fail a later step.
    queue_.clear();
    throw;
  }
}

/// Gives the chosen experts in ascending order, and holds those that have a slot.
std::vector<int> ExpertCache::start_layer(const Choices& chosen) {
  Layer& layer = layers_[chosen.layer];
  std::vector<int> choosers(layer.slots.size()), wanted;
  for (int row = 0; row < chosen.rows; ++row) {
    for (const int64_t expert : std::span(chosen.experts + row * chosen.stride, chosen.width)) {
      if (expert >= 0 && expert < std::ssize(choosers)) ++choosers[expert];
    }
  }
  layer.use.record(choosers, chosen.rows);
  judge_guesses(chosen.layer, choosers);
  let_go_of_all();
  for (int expert = 0; expert < std::ssize(choosers); ++expert) {
    if (choosers[expert] == 0) continue;
    wanted.push_back(expert);
    ++uses_;
    Slot* slot = layer.slots[expert];
    if (slot == nullptr) continue;
    if (slot->ticket.is_spoiled()) {
      forget(*slot);
      continue;
    }
    hold(*slot);
    if (slot->ticket.is_busy()) queue_.hurry(slot->ticket);
    ++(std::exchange(slot->is_guess, false) ? read_ahead_ : hits_);
  }
  queue_.drop_guesses();
  return wanted;
}

void ExpertCache::judge_guesses(int layer, std::span<const int> choosers) {
  if (layer == guessed_layer_) {
    for (const auto [expert, rank] : guesses_) {
      precision_[rank] += ((choosers[expert] > 0 ? 1.F : 0.F) - precision_[rank]) * precision_step;
    }
  }
  guesses_.clear();
}

void ExpertCache::read_guesses(const Choices& guesses) {
  const Layer& layer = layers_[guesses.layer];
  guessed_layer_ = guesses.layer;
  if (std::ssize(precision_) < guesses.width) precision_.resize(guesses.width, least_precision);
  std::vector<bool> is_seen(layer.slots.size());
  for (int rank = 0; rank < guesses.width; ++rank) {
    for (int row = 0; row < guesses.rows; ++row) {
      const int64_t guess = guesses.experts[row * guesses.stride + rank];
      if (guess < 0 || guess >= std::ssize(is_seen) || is_seen[guess]) continue;
      is_seen[guess] = true;
      Slot* slot = layer.slots[guess];
      if (slot != nullptr && !slot->ticket.is_spoiled()) {
        hold(*slot);
      } else {
        guesses_.push_back({static_cast<int>(guess), rank});
      }
    }
  }
  for (const auto [expert, rank] : guesses_) {
    if (precision_[rank] >= least_precision && !request(guesses.layer, expert, Urgency::Guessed))
      return;
  }
}

bool ExpertCache::request(int layer_number, int expert, Urgency urgency) {
  Layer& layer = layers_[layer_number];
  if (Slot* own = layer.slots[expert]) {
    if (!own->ticket.is_spoiled()) return true;
    forget(*own);
  }
  Slot* slot = least_useful_slot(layer.expert_bytes);
  if (slot == nullptr) return false;
  forget(*slot);
  slot->ticket.renew();
  std::byte* strips = slot->memory;
  for (const Matrix* stack : layer.stacks) {
    const int64_t count = stack->member_strips();
    const int64_t pieces = std::min(divide_up(stack->member_bytes(), drive_piece_bytes), count);
    for (int64_t piece = 0; piece < pieces; ++piece) {
      const int64_t first = count * piece / pieces, end = count * (piece + 1) / pieces;
      queue_.add(slot->ticket, urgency, [=](Scratch& scratch) {
        stack->pack(expert * count + first, end - first, strips + first * stack->strip_bytes(),
                    scratch);
        // A few formats read their mapping themselves, and so bring its pages in.
        if (DriveReader::of_this_thread()->bytes_read() == 0)
          stack->release(expert * count + first, end - first);
      });
    }
    strips += slot_bytes_for(*stack);
  }
  slot->layer = layer_number;
  slot->expert = expert;
  slot->is_guess = urgency == Urgency::Guessed;
  layer.slots[expert] = slot;
  hold(*slot);

  requested_bytes_ += layer.expert_bytes;
  if (queue_.bytes_read() / 4 > requested_bytes_ + (size_t{256} << 20) &&
      !std::exchange(has_warned_, true)) {
    log(LogLevel::Warning,
        "this checkpoint's experts are laid out so that each is read from the drive many times "
        "over; `myna convert` makes a file in which they are not");
  }
  return true;
}

ExpertCache::Slot* ExpertCache::least_useful_slot(size_t expert_bytes) {
  Slot* found = nullptr;
  float least = std::numeric_limits<float>::infinity();
  for (Slot& slot : slots_.at(expert_bytes)) {
    if (slot.is_held || slot.ticket.is_busy()) continue;
    if (slot.layer < 0 || slot.ticket.is_spoiled()) return &slot;
    const float chance = layers_[slot.layer].use.chance(slot.expert);
    if (chance >= least) continue;
    least = chance;
    found = &slot;
  }
  return found;
}

void ExpertCache::await(int layer, int expert) {
  while (!request(layer, expert, Urgency::Needed)) {
    // The cache is so small that experts whose turn comes later have all of it.
    queue_.clear();
    let_go_of_all();
  }
  queue_.wait(layers_[layer].slots[expert]->ticket);
}

void ExpertCache::hold(Slot& slot) {
  held_.push_back(&slot);
  slot.is_held = true;
}

void ExpertCache::let_go_of_all() {
  for (Slot* slot : held_) slot->is_held = false;
  held_.clear();
}

void ExpertCache::forget(Slot& slot) {
  if (slot.layer >= 0) layers_[slot.layer].slots[slot.expert] = nullptr;
  slot.layer = -1;
  slot.is_held = false;
}

}  // namespace myna::cpu
