import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from featmill.blocks.packed import Blocks
from featmill.blocks.rowtype import RowType, common_type
from featmill.blocks.spool import Spool
from featmill.cache import shards

shapes = st.lists(st.tuples(st.integers(1, 4), st.sampled_from(["u1", "f4", "f8"])), min_size=1)


@given(shapes, st.sampled_from([0, 200, 10**6]), st.integers(0, 99))
def test_any_rows_come_back_whatever_the_order_of_arrival(shapes, memory, seed):
    random = np.random.default_rng(seed)
    blocks = [random.integers(255, size=(count, 2, 3)).astype(kind) for count, kind in shapes]
    spool = Spool(len(blocks), None, memory)
    for files in np.array_split(random.permutation(len(blocks)), min(len(blocks), 3)):
        spool.add(files, Blocks.of([blocks[file] for file in files]))
    rows = [(file, part) for file, block in enumerate(blocks) for part in range(len(block))]
    files, parts = np.array(rows)[random.integers(len(rows), size=9)].T
    found = spool.rows(files, parts, common_type(spool.types))
    assert found.tolist() == [blocks[f][p].tolist() for f, p in zip(files, parts, strict=True)]
    assert [b.tolist() for b in spool.blocks(files)] == [blocks[f].tolist() for f in files]


def test_shard_keeps_each_blocks_type(tmp_path):
    record = np.array([(1, [2, 3])], [("é, 'x'", "f8"), ("b", "f4", (2,))])
    blocks = [np.ones((2, 3, 1), "u1"), record, np.zeros((0, 5)), np.arange(4)]
    keys = np.arange(8, dtype="u8").reshape(4, 2) + 2**63
    found_keys, found = shards.read(shards.write(tmp_path, keys, Blocks.of(blocks)))
    assert found_keys.tolist() == keys.tolist()
    assert [(RowType.of(b), len(b), b.tobytes()) for b in found] == [
        (RowType.of(b), len(b), b.tobytes()) for b in blocks
    ]
