"""Which way an objective is optimized when the caller does not say."""

import re

_MORE_IS_BETTER = re.compile(
    r"(acc|accuracy|ap|auc|auprc|auroc|bleu|chrf|correlation|dice|em|f1|fscore|iou|map|mcc|meteor|miou|mrr|ndcg|pearson"
    r"|precision|psnr|r2|recall|returns?|rewards?|rouge|sacrebleu|score|spearman|ssim|success|throughput)\d*"
)
# These win, as in `dice_loss` and `brier_score`.
_LESS_IS_BETTER = re.compile(r"(brier|cer|cost|err|errors?|fid|loss|mae|mse|nll|penalty|perplexity|rmse|wer)\d*")
# Splits `val/acc`, `valAcc` and `valF1`, but not `mAP`.
_BETWEEN_WORDS = re.compile(r"[^A-Za-z0-9]+|(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])")


def default_direction(objective: str) -> str:
    """Never guesses "maximize": a name is only a hint, and a wrong guess would find the worst trial."""
    words = [word.lower() for word in _BETWEEN_WORDS.split(objective)]
    if any(map(_MORE_IS_BETTER.fullmatch, words)) and not any(map(_LESS_IS_BETTER.fullmatch, words)):
        raise ValueError(
            f"the objective {objective!r} sounds as if more is better: "
            'give direction="maximize", or direction="minimize" if less is'
        )
    return "minimize"
