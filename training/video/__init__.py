"""Training and scoring VIMOC-Net."""
