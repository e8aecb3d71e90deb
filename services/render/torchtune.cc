#include <fmt/core.h>

#include <algorithm>

#include "services/json/quantity.h"
#include "services/model/strings.h"
#include "services/render/frameworks.h"

namespace trainledger::render {
namespace {

struct Model {
  std::string_view runtime_suffix;
  std::string_view config_prefix;
  bool qlora_on_one_device;
  bool qlora_on_several;
  bool on_several_nodes;
};

constexpr std::array kModels = {Model{"llama3.2-1b", "llama3_2/1B", true, false, false},
                                Model{"llama3.2-3b", "llama3_2/3B", true, false, false},
                                Model{"llama3.3-70b", "llama3_3/70B", true, true, true},
                                Model{"qwen2.5-1.5b", "qwen2_5/1.5B", false, false, false}};

// The runtime says where these are, to match its initializers.
bool is_runtime_path(std::string_view word) {
  const std::string_view key = word.substr(0, word.find('='));
  return key == "output_dir" || key == "tokenizer.path" || key == "tokenizer.merges_file" ||
         key == "checkpointer.checkpoint_dir";
}

// "full", "lora" or "qlora".
std::string method_of(const Json& arguments) {
  bool lora = false, quantized = false, dora = false;
  for (const Json& argument : arguments) {
    const std::string& word = text(argument);
    const size_t equals = std::min(word.find('='), word.size());
    const bool on = lower(trim(word.substr(std::min(equals + 1, word.size())))) == "true";
    lora = lora || contains(word, "model.lora_attn_modules");
    quantized = quantized || (on && contains(word.substr(0, equals), "model.quantize_base"));
    dora = dora || (on && contains(word.substr(0, equals), "model.use_dora"));
  }
  return quantized && !dora ? "qlora" : lora ? "lora" : "full";
}

}  // namespace

bool is_torchtune(const Draft& draft) { return field(draft.trainer, "command") == Json::array({"tune", "run"}); }

void apply_torchtune(Draft& draft, const std::string& processes) {
  const auto refuse = [&](std::string path, std::string message) {
    draft.errors.push_back({std::move(path), std::move(message)});
  };
  const std::string& runtime_name = text(field(draft.job, "spec", "runtimeRef", "name"));
  const auto* model = std::ranges::find(kModels, std::string_view(runtime_name).substr(runtime_name.find('-') + 1),
                                        &Model::runtime_suffix);
  if (model == kModels.end()) {
    std::vector<std::string> known;
    known.reserve(kModels.size());
    for (const Model& other : kModels) known.push_back(fmt::format("torchtune-{}", other.runtime_suffix));
    return refuse("spec.runtimeRef.name",
                  "`tune run` needs a runtime that is named after a model: " + join(known, ", "));
  }

  const Json arguments = field(draft.trainer, "args");
  const std::string method = method_of(arguments);
  const int64_t gpus = requested_gpus(draft.trainer_resources()).count;
  const bool several_nodes = draft.nodes() > 1;
  const bool one_device = !several_nodes && (processes == "1" || gpus == 1);
  if (several_nodes && !model->on_several_nodes)
    refuse("spec.trainer.numNodes", fmt::format("must be 1 for {}", model->config_prefix));
  if (several_nodes && method != "full") refuse("spec.trainer.numNodes", "must be 1 for LoRA and QLoRA");
  if (method == "qlora" && !model->qlora_on_one_device) {
    refuse("spec.runtimeRef.name", fmt::format("TorchTune has no QLoRA recipe for {}", model->config_prefix));
  } else if (method == "qlora" && !one_device && !model->qlora_on_several) {
    for (const char* path : {"spec.trainer.numProcPerNode", "spec.trainer.resourcesPerNode"}) {
      refuse(path, fmt::format("QLoRA for {} needs one process or one GPU", model->config_prefix));
    }
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_runtime_path(text(arguments[i])))
      refuse(fmt::format("spec.trainer.args[{}]", i), "this path is set by the runtime; remove it");
  }

  Json& command = draft.trainer["command"];
  if (several_nodes || (processes == "auto" ? gpus > 1 : processes != "1")) {
    command.push_back(fmt::format("--rdzv_endpoint={}:{}", draft.first_host(), kRendezvousPort));
  }
  command.push_back(
      fmt::format("{}_finetune_{}", method == "full" ? "full" : "lora", one_device ? "single_device" : "distributed"));
  command.push_back("--config");
  command.push_back(fmt::format("{}_{}{}", model->config_prefix, method,
                                one_device      ? "_single_device"
                                : several_nodes ? "_multinode"
                                                : ""));
  for (const Json& word : field(*draft.trainer_container(), "command")) {
    if (is_runtime_path(text(word))) command.push_back(word);
  }
}

}  // namespace trainledger::render
