from pathlib import Path

from trainledger import LanguageModel, choice, loguniform, tune

target = LanguageModel(
    "distilbert/distilgpt2",
    dataset=Path(__file__).with_name("lighthouse.txt"),
    training={"learning_rate": loguniform(1e-3, 1e-2), "max_steps": 12, "per_device_train_batch_size": 4},
    lora={"r": choice([2, 4, 8, 16]), "lora_alpha": 16},
)
study = tune(target, objective="eval_loss", max_trials=4, parallel_trials=2, seed=1)
print(study.best_parameters, study.best["objective"])

model, tokenizer = study.load_best()
prompt = tokenizer("Keeper's log:", return_tensors="pt")
print(tokenizer.decode(model.generate(**prompt, max_new_tokens=20)[0]))
