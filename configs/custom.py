"""Your own table, `.npz` or folder of pictures, with `auto`. See docs/checking.md.

    python -m trev_jax.main --config configs/custom.py \\
        --config.data.path=reviews.csv --config.data.label=stars

A table takes seconds on a CPU. Pictures and free text take minutes the first time, while a
pretrained encoder reads them. `--config.model.name=resnet18` trains on the pixels instead.
"""

from ml_collections import ConfigDict

from trev_jax import presets

VARIANTS = presets.VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    config = presets.own_data_config()
    if variant == "quick":
        presets.quick(config)
    elif variant == "paper":
        presets.paper(config)
    return config
