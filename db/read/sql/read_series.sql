SELECT id, tid, thread, kind, state, labels FROM series WHERE recording = :id;
