UPDATE recording SET lost = lost + :samples, serial = :serial WHERE id = :recording;
