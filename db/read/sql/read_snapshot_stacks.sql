SELECT stack, bytes, objects FROM snapshot_stack WHERE snapshot = :snapshot;
