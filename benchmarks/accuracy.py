"""python -m benchmarks.accuracy SOURCE: 5-NN on spoken digits, for each way of pooling."""

import sys

from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import featmill


def main(source: str) -> None:
    print("| `--pool` | random split | new speakers |\n|---|---|---|")
    for pool in ("mean", "mean-std", "segments"):
        options = {"mfcc": 13, "sample_rate": 8000, "pool": pool, "split": "random"}
        table = featmill.build("audio-mnist", source, **options)
        model = KNeighborsClassifier(5)
        seen = model.fit(*table.xy("training")).score(*table.xy("testing"))
        X, y = table.xy()
        guesses = cross_val_predict(
            model, X, y, groups=table.column("speaker"), cv=LeaveOneGroupOut()
        )
        print(f"| `{pool}` | {seen:.1%} | {(guesses == y).mean():.1%} |")


if __name__ == "__main__":
    main(sys.argv[1])
