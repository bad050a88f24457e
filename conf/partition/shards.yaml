# The rows are sorted by class and cut into equal shards, which are dealt at random.
_target_: grmp.data.partitions.shards
per_client: 1
