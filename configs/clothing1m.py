"""Reweight-R with an ImageNet ResNet-50 on Clothing1M, streamed from its folder.

    python -m trev_jax.main --config configs/clothing1m.py --config.data.dir=FOLDER

Needs the extras `stream` and `pretrained`, and GPUs. The default is `:paper`, for which the paper
reports 74.18%. `:quick` is a smoke run on 2,000 small images. None has been run on the real set.
"""

from ml_collections import ConfigDict

from trev_jax import default_config, presets
from trev_jax.methods import Schedule

VARIANTS = presets.VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    config = default_config()
    config.data.update(name="clothing1m", image_size=256)
    config.data.update(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
    config.augment.update(flip=True, crop=224)
    config.model.update(name="resnet50", weights="microsoft/resnet-50")
    config.batch_size = 32
    sgd = Schedule(10, 1e-3, weight_decay=1e-3, decay="steps", milestones=(5,))
    presets.schedule(
        config,
        estimate=sgd.replace(epochs=5),
        initialise=sgd,
        revise=Schedule(5, 5e-7, "adam"),
        fine_tune=sgd.replace(epochs=5, learning_rate=1e-4),
        selection=sgd,
        volminnet=sgd,
    )
    if variant == "quick":
        config.data.update(image_size=72, train_size=2000, test_size=1000)
        config.augment.crop = 64
        presets.quick(config)
    return config
