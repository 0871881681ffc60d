"""Which tests a run holds: their sizes and placements, and the batches and shards that they fall into."""
