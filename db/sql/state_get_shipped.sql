SELECT shipped FROM state;
