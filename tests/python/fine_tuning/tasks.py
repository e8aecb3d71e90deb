"""Runs in the `llm` environment: answers each line of standard input with the result of one function below."""

import contextlib
import io
import json
import os
import runpy
import sys
import traceback
from unittest import mock

import peft
import tokenizers
import torch
import trainledger
import transformers
from trainledger.llm.adapter import load_adapter


def make_model(folder, words):
    """GPT-2 with random weights, and a token for each word."""
    vocabulary = {word: index for index, word in enumerate(["<end>", "<unknown>", *words])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unknown>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>").save_pretrained(folder)
    sizes = {"n_embd": 32, "n_layer": 1, "n_head": 2, "n_positions": 32, "initializer_range": 0.1}
    config = transformers.GPT2Config(vocab_size=len(vocabulary), bos_token_id=0, eos_token_id=0, **sizes)
    transformers.set_seed(0)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)


def run(program, words, variables=None):
    """The output of the trainer or the initializer."""
    with (
        mock.patch.object(sys, "argv", [program, *words]),
        mock.patch.dict(os.environ, variables or {}),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        sys.modules.pop(f"trainledger.llm.{program}", None)
        runpy.run_module(f"trainledger.llm.{program}", run_name="__main__")
    return output.getvalue()


def measure(adapter, base, texts):
    """The rank, and the mean loss of a token with and without the adapter."""
    model, tokenizer = load_adapter(adapter, base)
    batch = tokenizer([text + tokenizer.eos_token for text in texts], padding=True, return_tensors="pt")
    batch["labels"] = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    with torch.no_grad():
        tuned = model(**batch).loss.item()
        with model.disable_adapter():
            return {"r": model.active_peft_config.r, "tuned": tuned, "untuned": model(**batch).loss.item()}


def classify_with_best(connection, study, texts):
    model, tokenizer = trainledger.Tuning(study, trainledger.Client(**connection)).load_best()
    classes = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.argmax(-1)
    return [model.config.id2label[index] for index in classes.tolist()]


def tune_classifier(connection, name, s3, token):
    """With the libraries' own objects."""
    training = transformers.TrainingArguments(
        learning_rate=trainledger.loguniform(0.01, 0.03),
        lr_scheduler_type="cosine",
        num_train_epochs=6,
        eval_strategy="epoch",
        hub_token=token,
    )
    lora = peft.LoraConfig(r=trainledger.integer(4, 8), target_modules=["c_attn", "c_fc"])
    target = trainledger.LanguageModel(
        "acme/tiny", trainledger.S3(**s3), task="classification", label_column="tone", training=training, lora=lora
    )
    trainledger.tune(
        target,
        objective="eval_accuracy",
        direction="maximize",
        metrics=["eval_f1", "train_loss"],
        max_trials=2,
        parallel_trials=2,
        env={"HF_ENDPOINT": os.environ["HF_ENDPOINT"]},
        name=name,
        client=trainledger.Client(**connection),
        wait=False,
    )


def settings(training, lora, names):
    """Those fields of the objects that the trainer makes of Katib's JSON."""
    from trainledger.llm.settings import lora_config, training_arguments

    made = training_arguments(training, None, strict=False), lora_config(lora, "CAUSAL_LM", strict=False)
    return {name: next(getattr(one, name) for one in made if hasattr(one, name)) for name in names}


def scores(predicted, wanted):
    from trainledger.llm.tasks import scores

    return scores(torch.tensor(predicted).numpy(), torch.tensor(wanted).numpy())


def katib_tune(kubeconfig, namespace, name, token):
    from kubeflow.katib import KatibClient, TrainerResources, search
    from kubeflow.storage_initializer import hugging_face

    training = transformers.TrainingArguments(
        "results", learning_rate=search.double(0.01, 0.03), max_steps=4, logging_steps=1, save_strategy="no"
    )
    KatibClient(config_file=kubeconfig, namespace=namespace).tune(
        name,
        model_provider_parameters=hugging_face.HuggingFaceModelParams(
            "hf://acme/tiny", transformers.AutoModelForCausalLM, access_token=token
        ),
        dataset_provider_parameters=hugging_face.HuggingFaceDatasetParams("acme/lines", token, "train[:20]"),
        trainer_parameters=hugging_face.HuggingFaceTrainerParams(training, peft.LoraConfig(r=search.int(2, 6))),
        objective_metric_name="train_loss",
        objective_type="minimize",
        max_trial_count=1,
        parallel_trial_count=1,
        resources_per_trial=TrainerResources(2, 1, {"cpu": "1"}),
    )


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        task, *arguments = json.loads(line)
        try:
            answer = {"result": globals()[task](*arguments)}
        except SystemExit as error:
            answer = {"error": str(error)}
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), file=answers, flush=True)
