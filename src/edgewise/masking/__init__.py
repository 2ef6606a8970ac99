"""Soft edge masks that agree with deletion, and all else that depends on how PyG's layers work."""

from edgewise.masking.blame import first_difference
from edgewise.masking.blocks import pass_messages_in_blocks
from edgewise.masking.embeddings import watch_layers
from edgewise.masking.mode import EdgeMask
from edgewise.masking.pruning import prune
from edgewise.masking.replay import Replay
from edgewise.masking.rules import register_mask_rule
from edgewise.masking.tape import record
from edgewise.masking.twin import twin

__all__ = [
    "EdgeMask",
    "Replay",
    "first_difference",
    "pass_messages_in_blocks",
    "prune",
    "record",
    "register_mask_rule",
    "twin",
    "watch_layers",
]
