"""Trains a tiny BERT with Transformers' Trainer, and saves its log history as recorded.json."""

import json
from pathlib import Path

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments, set_seed

set_seed(0)
rows = [{"input_ids": tokens, "labels": int(tokens[0] < 4)} for tokens in torch.randint(8, (128, 6))]
config = BertConfig(vocab_size=8, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32)
trainer = Trainer(
    model=BertForSequenceClassification(config),
    args=TrainingArguments(
        "output", num_train_epochs=3, learning_rate=0.01, logging_steps=3, eval_strategy="epoch", save_strategy="no"
    ),
    train_dataset=rows[:96],
    eval_dataset=rows[96:],
    compute_metrics=lambda result: {"accuracy": (result.predictions.argmax(-1) == result.label_ids).mean()},
)
trainer.train()
Path("recorded.json").write_text(json.dumps(trainer.state.log_history))
