SELECT min(time) FROM bucket;
