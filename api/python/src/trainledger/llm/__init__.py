"""What runs in a trial that fine-tunes a language model. The `llm` extra has its libraries."""
