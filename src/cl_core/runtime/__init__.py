"""What every job needs: the store, a device, random streams, progress."""
