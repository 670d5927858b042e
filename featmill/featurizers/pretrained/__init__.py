"""Pretrained models. `finding` and `devices` do without torch, so an unchanged build does too."""
