"""What is known of each mosaic network without loading torch. Their layers are in `networks`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Backbone:
    """The facts of one network.

    Attributes:
        halo: How far it sees beyond a block, in pixels.
        block_tiles: The side, in tiles, of the largest block that it counts at once in moderate memory.
        tiles_worth_a_gpu: With fewer tiles than this, a CPU has finished before torch has loaded.
        is_calibrated: Whether training ends by shifting its last bias until the taught ground's total is right.
    """

    halo: int
    block_tiles: int
    tiles_worth_a_gpu: int
    is_calibrated: bool


BACKBONES = {
    "compact": Backbone(halo=96, block_tiles=5, tiles_worth_a_gpu=3000, is_calibrated=True),
    "general": Backbone(halo=112, block_tiles=5, tiles_worth_a_gpu=2000, is_calibrated=False),
    "paper": Backbone(halo=176, block_tiles=1, tiles_worth_a_gpu=8, is_calibrated=False),
}
