"""Carrying out the steps of learners over n experts."""

import math

from regretd.jit import Floats, leaf
from regretd.learning import bandit, core, experts, forecasts
from regretd.learning import layout as at
from regretd.learning.layout import Form


@leaf
def distribution(row: Floats, form: Form, offered: Floats, p: Floats) -> None:
    """Set p to what the learner would serve among the experts where `offered` is not NaN."""
    if form.mlpol:
        forecasts.mlpol(row, offered, p)
    else:
        core.softmax(row[at.HEADER :], row[at.TAU], offered, p)
    if form.kind == at.BANDIT:
        bandit.explore(row, offered, p)


@leaf
def step(row: Floats, form: Form, given: Floats, memo: Floats, answer: Floats, p: Floats) -> None:
    """Apply one step and write its answer. `memo` is empty if the step has none; p is scratch space."""
    n, operation = len(p), form.operation
    regrets, remembered = row[at.HEADER : at.HEADER + n], memo[at.MEMO_HEADER :]
    offered, choice, chance = regrets, at.NOT_DRAWN, 0.0  # R is never NaN, so it stands for "every expert".

    if operation == at.LOSSES:
        experts.learn(row, form, given, remembered, p)
        choice = core.draw(row, p)
    elif operation == at.ASK:
        offered = given if len(given) else regrets
        distribution(row, form, offered, p)
        choice = core.draw(row, p)
        _remember(row, memo, choice, p[choice], p, offered)
    elif operation == at.REPEAT:
        offered, choice = remembered, int(memo[at.CHOICE])
        for i in range(n):
            p[i] = remembered[i] if i < len(remembered) and not math.isnan(remembered[i]) else 0.0
    elif operation == at.LOSS_OF_CHOICE:
        bandit.learn(row, form, given[int(memo[at.CHOICE]) if len(given) > 1 else 0], memo, p)
        bandit.explore(row, regrets, p)
    elif operation == at.FORECAST:
        distribution(row, form, given[1:], p)
        chance = forecasts.blend(given[1:], p)
        if math.isnan(given[0]):
            row[at.DRAWS] += 1
            _remember(row, memo, choice, chance, given[1:], given[1:])
        else:
            forecasts.learn(row, form, given[1:], chance, given[0], p)
    elif operation == at.OUTCOME:
        chance = memo[at.BLEND]
        forecasts.learn(row, form, remembered, chance, given[0], p)
    else:
        distribution(row, form, regrets, p)

    if len(answer):
        real_regrets = row[at.HEADER + 2 * n : at.HEADER + 3 * n] if form.kind == at.FORECASTS else regrets
        row[at.REGRET] = core.extremes(real_regrets)[1]
        core.report(row, form, answer)
        answer[at.ANSWER_CHOICE] = choice
        answer[at.ANSWER_CHANCE] = p[choice] if choice >= 0 else chance
        if form.leaders:
            _rank(p, regrets, offered, answer[at.ANSWER_HEADER :])
        else:
            for i in range(n):
                answer[at.ANSWER_HEADER + i] = p[i]


@leaf
def _remember(row: Floats, memo: Floats, choice: int, chance: float, numbers: Floats, offered: Floats) -> None:
    if len(memo):
        memo[at.SERIAL], memo[at.CHOICE], memo[at.CHANCE] = row[at.DRAWS], choice, chance
        for i in range(len(numbers)):
            memo[at.MEMO_HEADER + i] = math.nan if math.isnan(offered[i]) else numbers[i]


@leaf
def _rank(p: Floats, regrets: Floats, offered: Floats, pairs: Floats) -> None:
    """Fill `pairs` with (expert, probability), likeliest first. Regret orders those whose weights underflowed."""
    filled = 0
    for i in range(len(offered)):
        if math.isnan(offered[i]):
            continue
        place = filled
        while place and (p[i], regrets[i]) > (pairs[place - 1], regrets[int(pairs[place - 2])]):
            if place < len(pairs):
                pairs[place], pairs[place + 1] = pairs[place - 2], pairs[place - 1]
            place -= 2
        if place < len(pairs):
            pairs[place], pairs[place + 1] = i, p[i]
        filled = min(filled + 2, len(pairs))
