"""Whatever happened before, a build gives the bytes or the error that an empty cache gives."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from featmill import FeatmillError
from featmill.cache.upkeep import Upkeep
from featmill.pipeline import builder
from featmill.sources import stamps
from tests.making import encoded, fresh_bytes, put, sound, speakers_meta

CONTENTS = [*(encoded(sound(seed, 600)) for seed in range(8)), b"broken"]
names = st.sampled_from([f"0{s}/{d}_0{s}_0.wav" for s in range(1, 5) for d in range(2)])
options = st.fixed_dictionaries(
    {"skip_bad": st.booleans()},
    optional={
        "mfcc": st.just(3),
        "pool": st.just("mean-std"),
        "split": st.sampled_from(["none", "random"]),
    },
)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir="."))
        self.source, self.cache = self.folder / "source", self.folder / "cache"
        self.cached = set()  # the contents and pools that the cache must still have
        self.last = {"skip_bad": True}
        for speaker in range(1, 5):
            put(self.source / f"0{speaker}/0_0{speaker}_0.wav", CONTENTS[speaker])
        self.build(self.last)

    @rule(name=names, content=st.sampled_from(CONTENTS), keep_mtime=st.booleans())
    def write(self, name, content, keep_mtime):
        path = self.source / name
        mtime = path.stat().st_mtime_ns if path.exists() else 0
        put(path, content)
        if keep_mtime:
            os.utime(path, ns=(mtime, mtime))

    @rule(name=names)
    def delete(self, name):
        (self.source / name).unlink(missing_ok=True)

    @rule(first=names, second=names)
    def swap_or_rename(self, first, second):
        for old, new in ((first, "x"), (second, first), ("x", second)):
            if (self.source / old).exists():
                os.replace(self.source / old, self.source / new)

    @rule(speakers=st.integers(1, 4))
    def change_metadata(self, speakers):
        speakers_meta(self.source, speakers)

    @rule()
    def move_source(self):
        self.source = self.source.rename(self.source.with_name(self.source.name + "x"))

    @rule(
        which=st.integers(0, 99),
        place=st.integers(0, 9999),
        how=st.sampled_from(["flip", "cut", "delete", "swap"]),
    )
    def damage(self, which, place, how):
        if not (
            files := sorted(
                (p for p in self.cache.rglob("*") if p.is_file()), key=lambda p: p.suffix
            )
        ):
            return
        path = files[which % len(files)]
        data = bytearray(path.read_bytes() or b"x")
        data[place % len(data)] ^= 1 << place % 8
        other = files[place % len(files)].read_bytes()
        path.unlink()
        if how != "delete":
            path.write_bytes({"flip": data, "cut": data[: place % len(data)], "swap": other}[how])
        if path.suffix == ".shard":
            self.cached.clear()

    @rule(size=st.integers(0, 30_000))
    def prune(self, size):
        upkeep = Upkeep(self.cache)
        upkeep.delete([*upkeep.damaged()[0], *upkeep.prunable(size, None)])
        self.cached.clear()

    @rule()
    def build_again(self):
        self.build(self.last)

    @rule(options=options)
    def build(self, options):
        self.last = options
        try:
            expected = fresh_bytes("audio-mnist", self.source, **options)
        except FeatmillError as error:
            with pytest.raises(FeatmillError, match=f"^{re.escape(str(error))}$"):
                builder.build("audio-mnist", self.source, options | {"cache_dir": self.cache})
            return
        built = builder.build("audio-mnist", self.source, options | {"cache_dir": self.cache})
        assert [path.read_bytes() for path in built.tables.values()] == [expected]
        contents = [path.read_bytes() for path in self.source.rglob("*.wav")]
        needed = [(content, options.get("pool")) for content in contents if content != b"broken"]
        assert built.report["computed"] <= sum(each not in self.cached for each in needed)
        self.cached.update(needed)

    def teardown(self):
        self.build_again()
        shutil.rmtree(self.folder)


@pytest.mark.parametrize("tick", [stamps._TICK_NS, 11_000_000], ids=["as shipped", "short tick"])
def test_no_history_makes_a_build_stale(monkeypatch, tick):
    monkeypatch.setattr(stamps, "_TICK_NS", tick)  # the shorter, the more builds trust their stamps
    run_state_machine_as_test(History, settings=settings(max_examples=30, stateful_step_count=30))
