"""The cache: a folder of immutable or atomically replaced files, with no locks.

    tables/NAME.parquet             users' results
    recent/HASH.built               which working folder built which table, and from what
    receipts/HASH.receipt           the answer to a build, while its source's listing stands
    index/HASH.index                a source's stamps and content hashes
    features/HASH/HASH.shard        blocks by content hash, a folder for each step
    features/HASH/HASH.about        which decoder or featurizer that is, in words

Every file is checked against a hash when read. A damaged or missing one is a miss.
"""
