"""Counting in video, with VIMOC-Net."""
