UPDATE stall SET running = 0
WHERE running AND recording IN (SELECT id FROM recording WHERE ended IS NULL AND writer = :writer);
