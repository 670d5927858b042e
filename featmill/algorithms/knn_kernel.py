"""The vote at every k at once. `labels` is (queries, k): the neighbours' classes, nearest first."""

from typing import Any

from featmill.kernels.compiler import compiled


@compiled
def vote(labels: Any, votes: Any, winners: Any, voters: Any) -> None:
    """For each k, the winner, and the largest number of neighbours up to k that did not tie.

    `votes` is scratch space: a zero for each class.
    """
    for query in range(len(labels)):
        winner, most, decided, tied = 0, 0, 0, False
        for place in range(labels.shape[1]):
            label = labels[query, place]
            votes[label] += 1
            if votes[label] > most:
                winner, most, tied = label, votes[label], False
            elif votes[label] == most:
                tied = True
            if not tied:
                decided = place + 1
            winners[query, place], voters[query, place] = winner, decided
        for place in range(labels.shape[1]):
            votes[labels[query, place]] = 0
