SELECT allocators FROM state;
