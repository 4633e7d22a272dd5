// llama-server's /slots: how many are busy, and saving, restoring and erasing one.
#include <algorithm>
#include <charconv>

#include "server/routes/routes.h"

namespace myna::server::native {
namespace {

void require_slots(const Call& call) {
  if (!call.settings.slots) throw http::Refusal(501, "/slots is turned off (--no-slots)");
}

int slot_in_path(Call& call) {
  const std::string id = call.path_after("/slots/");
  const int slots = call.model().engine().options().max_sequences;
  int slot = -1;
  std::from_chars(id.data(), id.data() + id.size(), slot);
  require(std::to_string(slot) == id && slot >= 0 && slot < slots, "there is no slot {:.80}", id);
  return slot;
}

std::filesystem::path saved_slot_path(const Call& call) {
  if (call.settings.slot_folder.empty()) {
    throw http::Refusal(501, "slots are saved only if the server is started with --slot-save-path");
  }
  const Field field = call.body["filename"];
  const std::string& name = field.text();
  const auto is_forbidden = [](unsigned char c) { return c < ' ' || c == '/' || c == '\\'; };
  if (name.empty() || name.size() > 255 || name == "." || name == ".." ||
      std::any_of(name.begin(), name.end(), is_forbidden)) {
    field.reject("must be a plain name of a file, with no folder");
  }
  return std::filesystem::path(call.settings.slot_folder) / name;
}

void save_or_restore(Call& call, int slot, bool saves) {
  const Call::Clock::time_point start = Call::Clock::now();
  const std::filesystem::path path = saved_slot_path(call);
  const ServedModel& model = call.model();
  const SavedPrefix saved = saves ? model.engine().save_prefix(model.slots().tokens(slot), path)
                                  : model.engine().restore_prefix(path);
  if (!saves) model.slots().replace(slot, saved.tokens);
  const std::chrono::duration<double, std::milli> time = Call::Clock::now() - start;
  call.reply(Object{{"id_slot", slot},
                    {"filename", call.body["filename"]},
                    {saves ? "n_saved" : "n_restored", saved.tokens.size()},
                    {saves ? "n_written" : "n_read", saved.bytes},
                    {"timings", Object{{saves ? "save_ms" : "restore_ms", time.count()}}}});
}

}  // namespace

void slots(Call& call) {
  require_slots(call);
  const Engine& engine = call.model().engine();
  const int busy = engine.counters().running_requests;
  const int places = engine.options().max_sequences;
  if (busy >= places && call.exchange.request().parameter("fail_on_no_slot")) {
    throw http::Refusal(503, "no slot is free");
  }
  // No request belongs to a slot here, so the busy ones are listed first.
  List list;
  for (int id = 0; id < places; ++id) {
    list.add(Object{{"id", id},
                    {"n_ctx", engine.context_length()},
                    {"speculative", engine.options().speculation.enabled()},
                    {"is_processing", id < busy}});
  }
  call.reply(list);
}

void act_on_slot(Call& call) {
  require_slots(call);
  const int slot = slot_in_path(call);
  const std::string action = call.exchange.request().parameter("action").value_or("");
  if (action == "save" || action == "restore") return save_or_restore(call, slot, action == "save");
  require(action == "erase", "action must be save, restore or erase, not \"{:.80}\"", action);
  call.model().engine().clear_cache();
  call.reply(
      Object{{"id_slot", slot}, {"n_erased", call.model().slots().replace(slot, {}).size()}});
}

}  // namespace myna::server::native
