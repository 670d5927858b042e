"""AudioMNIST, and any corpus of spoken digits named `{digit}_{speaker}_{take}.wav`."""

from __future__ import annotations

import os
import posixpath
import re
import sys
from collections.abc import Set
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from featmill.datasets.audio import Recordings
from featmill.datasets.base import Defaults, Origin
from featmill.datasets.catalog import Catalog
from featmill.datasets.discovery.places import below, is_below, only
from featmill.datasets.discovery.suffixes import is_candidate
from featmill.datasets.excluding import Excluding
from featmill.errors import BadFile, FeatmillError, Problem, UsageError
from featmill.formats.audio.decoder import SUFFIXES
from featmill.messages import listed
from featmill.options import switch
from featmill.splits.names import SPELLINGS

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Fields
    from featmill.sources.source import Source

DEMO = os.path.join(os.path.dirname(__file__), "synthetic-digits.zip")
_META = "audiomnist_meta.txt"
_NAME = r"([0-9])_(.+)_([0-9]{1,9})(?:\.\w+)?"

# The speakers of the published folds (Becker et al.). Fold n develops on group n - 2 and tests on
# group n - 1, counted round the ring.
_FOLDS = {
    "digit": (
        (1, 6, 7, 16, 19, 23, 28, 34, 35, 46, 53, 56),
        (2, 8, 9, 17, 24, 29, 36, 37, 39, 48, 54, 57),
        (3, 10, 14, 20, 25, 30, 38, 40, 43, 49, 55, 58),
        (4, 11, 12, 15, 21, 27, 31, 41, 44, 47, 50, 59),
        (5, 13, 18, 22, 26, 32, 33, 42, 45, 51, 52, 60),
    ),
    "gender": (
        (2, 36, 44, 47, 50, 56),
        (12, 25, 26, 37, 45, 57),
        (28, 41, 43, 48, 52, 53),
        (7, 23, 38, 58, 59, 60),
    ),
}


@dataclass(frozen=True)
class AudioMnist(Recordings, Excluding):
    name = "audio-mnist"
    title = "Spoken digits in AudioMNIST's layout"
    citation = (
        "AudioMNIST: Becker et al., arXiv:1807.03418. Other recordings in its layout, such as "
        "the Free Spoken Digit Dataset, have their own authors."
    )
    licence = "AudioMNIST: MIT. Free Spoken Digit Dataset: CC BY-SA 4.0."
    origin = Origin(
        "recordings named {digit}_{speaker}_{take}.wav",
        "Download it with `featmill fetch audio-mnist`, give its place as SOURCE, or try --demo.",
        homes=("AudioMNIST", "AudioMNIST-master"),
    )
    defaults = Defaults(
        featurizer="mfcc", label="digit", speaker="speaker", options={"sample_rate": 48_000}
    )

    demo: bool = switch("Use the small synthetic corpus that ships with featmill.")

    def wants(self, name: str) -> bool:
        return is_candidate(name, SUFFIXES) or name.lower() == _META

    def own_source(self) -> str | None:
        return DEMO if self.demo else None

    def catalog(self, source: Source) -> Catalog:
        listing = self.own_files(source)
        paths, fields, others = _named([path for path in listing if self.recognises(path, source)])
        folders = {path.rpartition("/")[0] for path in paths}
        sorting = {*fields["speaker"].unique().to_pylist(), *SPELLINGS}
        root = only({_above(folder, sorting) for folder in folders}, source, self)
        metas = [path for path in listing if path[-len(_META) - 1 :].lstrip("/").lower() == _META]
        misnamed = [path for path in others if _above(posixpath.dirname(path), sorting) == root]
        reason = "its name gives no label: it is not {digit}_{speaker}_{take}.wav"
        bad = [Problem(name, reason) for name in below(root, misnamed)]
        gaps: list[Problem] = []
        if meta := _nearest(metas, root):
            from featmill.datasets.discovery.speakers import speaker_fields

            try:
                described, gaps = speaker_fields(source.read(meta), fields["speaker"])
            except BadFile as error:
                raise FeatmillError(f"{meta}: {error}. Mend it, or move it away.") from None
            fields |= {name: column for name, column in described.items() if name not in fields}
        return Catalog.of(
            paths,
            below(root, paths),
            fields=fields,
            shown=list(fields),
            official_split=_official_split,
            bad=bad,
            gaps=gaps,
            missing=partial(_missing, fields),
        )

    def label_among(self, fields: Fields) -> str | None:
        try:
            return super().label_among(fields)
        except UsageError as error:
            more = " The speakers' fields come from audioMNIST_meta.txt, which is not there."
            raise UsageError(f"{error}{more if len(fields) == 3 else ''}") from None

    def about(self) -> dict[str, Any]:
        if not self.demo:
            return super().about()
        title, citation = "Synthetic spoken digits (demo)", "Synthesised with eSpeak NG's voices."
        return {"title": title, "citation": citation, "licence": "MIT", "synthetic": True}


def _named(
    listing: list[str], unlike: Set[str] = frozenset()
) -> tuple[list[str], Fields, list[str]]:
    """The recordings, their digit, speaker and take, and the files whose names give none."""
    from featmill.arrow import from_list

    match = re.compile(_NAME).fullmatch
    paths, others, digits, speakers, takes = [], [], [], [], []
    for path in listing:
        if (found := match(path, path.rfind("/") + 1)) and found[2] not in unlike:
            paths.append(path)
            digits.append(int(found[1]))
            speakers.append(sys.intern(found[2]))
            takes.append(int(found[3]))
        else:
            others.append(path)
    # 0_01_5_2.wav is a copy of one of speaker 01's, not the first of a speaker 01_5.
    names = set(speakers)
    if copies := {name for name in names if "_" in name and name.partition("_")[0] in names}:
        return _named(listing, copies)
    fields = {"digit": from_list(digits), "speaker": from_list(speakers), "take": from_list(takes)}
    return paths, fields, others


def _official_split(fields: Fields, label: str | None, fold: int) -> np.ndarray:
    import numpy as np

    from featmill.arrow import codes

    groups = _FOLDS["gender" if label == "gender" else "digit"]
    if fold >= len(groups):
        raise UsageError(f"--fold takes 0 to {len(groups) - 1} for the label {label}.")
    numbers, speakers = codes(fields["speaker"])
    if strangers := [s for s in speakers if not (s.isdecimal() and 1 <= int(s) <= 60)]:
        raise FeatmillError(
            f"The official folds are of AudioMNIST's speakers 01 to 60, and these are not: "
            f"{listed(strangers)}. Use --split speaker."
        )
    parts = {speaker: 0 for group in groups for speaker in group}
    parts |= dict.fromkeys(groups[fold - 2], 1) | dict.fromkeys(groups[fold - 1], 2)
    return np.array([parts.get(int(speaker), -1) for speaker in speakers])[numbers]


def _missing(fields: Fields) -> list[Problem]:
    """Every speaker should have every take of every digit that another speaker has."""
    named = [fields[name].to_pylist() for name in ("speaker", "digit", "take")]
    there = set(zip(*named, strict=True))
    speakers = set(named[0])
    if len(speakers) > 30 and all(re.fullmatch("[0-6][0-9]", each) for each in speakers):
        speakers |= {f"{number:02d}" for number in range(1, 61)}
    expected = sorted(set(product(set(named[1]), set(named[2]))))
    problems = []
    for speaker in sorted(speakers):
        names = [f"{d}_{speaker}_{t}.wav" for d, t in expected if (speaker, d, t) not in there]
        if len(names) > 10:
            problems.append(Problem(f"speaker {speaker}", f"missing {listed(names, 3)}"))
        else:
            problems += [Problem(name, "missing") for name in names]
    return problems


def _above(folder: str, sorting: set[str]) -> str:
    """The folder above those that only sort recordings: by speaker, digit or split."""
    while folder:
        parent, _, name = folder.rpartition("/")
        word = re.sub(r"(?i)^(speaker|spk|digit)[-_ ]?", "", name)
        if not ({word, name, name.lower()} & sorting or (word.isdigit() and len(word) < 4)):
            break
        folder = parent
    return folder


def _nearest(metas: list[str], root: str) -> str | None:
    """The metadata file in the dataset's folder, or in the closest folder above it."""
    above = [path for path in metas if is_below(posixpath.dirname(path), root + "/")]
    return max(above, key=len, default=None)
