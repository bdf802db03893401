"""Solve a zero-sum game. When two learners play each other, their average strategies approach an equilibrium."""

import numpy as np

import regretd

# What the row player pays: rock, paper, scissors, where a win with rock counts double.
PAYMENT = np.array([[0, 1, -2], [-1, 0, 1], [2, -1, 0]])
ROUNDS = 50_000

row_player, column_player = regretd.Learner("rows"), regretd.Learner("columns")
p, q = row_player.ask(experts=3).distribution, column_player.ask(experts=3).distribution
row_strategy, column_strategy = np.zeros(3), np.zeros(3)
for _ in range(ROUNDS):
    row_strategy += p / ROUNDS
    column_strategy += q / ROUNDS
    p, q = row_player.losses(PAYMENT @ q).distribution, column_player.losses(-p @ PAYMENT).distribution

print("Rock, paper, scissors:", row_strategy.round(2))
print(f"The game's value is between {(PAYMENT @ column_strategy).min():.3f} and {(row_strategy @ PAYMENT).max():.3f}")
