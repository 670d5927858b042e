"""python -m benchmarks.accuracy DATASET SOURCE [OPTION ...]: 5-NN on a table of `featmill build`.

It scores a random split, and if there are speakers, leaves each one out in turn.
"""

import subprocess
import sys

from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import featmill
from benchmarks.breadth import FEATMILL


def main(words: list[str]) -> None:
    command = [*map(str, FEATMILL), "build", *words, "--split", "random", "--quiet"]
    paths = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    print("| `--pool` | random split | new speakers |\n|---|---|---|")
    for table in map(featmill.load, paths.splitlines()):
        model, new = KNeighborsClassifier(5), ""
        seen = model.fit(*table.xy("training")).score(*table.xy("testing"))
        if "speaker" in table.fields:
            (X, y), speakers = table.xy(), table.column("speaker")
            guesses = cross_val_predict(model, X, y, groups=speakers, cv=LeaveOneGroupOut())
            new = f"{(guesses == y).mean():.1%}"
        print(f"| `{table.recipe.get('pool')}` | {seen:.1%} | {new} |")


if __name__ == "__main__":
    main(sys.argv[1:])
