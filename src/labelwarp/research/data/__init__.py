"""Data sets: their sources, their cache, and their way to the device with augmentation."""
