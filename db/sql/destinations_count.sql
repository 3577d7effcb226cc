SELECT count(*) FROM destination;
