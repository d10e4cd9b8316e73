"""The documented import path of `export.split_dataset`. Its readers are in `custom`."""
